// Divides the evaluated records into slices by their value in one column, for `edl evaluate --by`.
// Each slice is scored in an extra evaluation pass. The column is read as a side column, which
// means that it is imported apart from the model's features.
#include "core/dataset/slices.h"

#include <algorithm>
#include <functional>

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/features/name_hints.h"
#include "core/formats/values.h"
#include "core/import/side_column.h"
#include "core/store/record_list.h"

namespace edl {
namespace {

constexpr size_t max_value_slices = 50;
constexpr int64_t range_count = 10;
constexpr int64_t range_sample_records = 10'000;
constexpr size_t max_counted_values = 4096;
constexpr size_t max_slice_name_bytes = 200;

/// One record's value: `text` as written, and `sort_value` as a number or time, or else NaN.
using SideCell = SideColumn::Cell;

/// The slices' names, and a function that gives the index in `names` of a cell's slice.
struct SliceRule {
  std::vector<std::string> names;
  std::function<size_t(const SideCell&)> slice_of;
};

class Slicer {
 public:
  Slicer(const SideColumn& column, Selection selection, int64_t records)
      : column_(column), selection_(std::move(selection)), records_(records) {}

  [[nodiscard]] Slices slice(bool may_be_ranges, const std::string& cache_folder) const {
    const std::vector<SideCell> values = commonest_values();
    // `Order::none` means that the column holds neither numbers nor times.
    const bool has_ranges = may_be_ranges && column_.order != SideColumn::Order::none &&
                            values.size() > max_value_slices;
    const SliceRule rule = has_ranges ? by_ranges() : by_values(values);

    // Store each record's slice, so that the column is not read and hashed again for every slice.
    std::vector<uint8_t> slice_of(records_);
    for (int64_t i = 0; i < records_; ++i) slice_of[i] = rule.slice_of(cell(i));
    // A cached file lists the record numbers slice by slice, and each pass scores its own stretch.
    Slices slices;
    RecordListWriter list(cache_folder);
    int64_t listed = 0;
    for (size_t slice = 0; slice < rule.names.size(); ++slice) {
      ExtraPass pass;
      pass.set_name(rule.names[slice].substr(0, max_slice_name_bytes));
      pass.set_first_record(listed);
      for (int64_t i = 0; i < records_; ++i) {
        if (slice_of[i] != slice) continue;
        list.add(selection_(i));
        ++listed;
      }
      pass.set_records(listed - pass.first_record());
      if (pass.records() > 0) slices.passes.push_back(std::move(pass));
    }
    slices.list = list.publish();
    return slices;
  }

 private:
  struct ValueCount {
    int64_t count = 0;
    int64_t record = 0;  // A record that has the value.
  };
  using ValueCounter = absl::flat_hash_map<uint64_t, ValueCount>;

  [[nodiscard]] SideCell cell(int64_t index) const { return column_.cell(selection_(index)); }

  /// The Misra-Gries summary, which keeps every value whose share of the records is above
  /// 1 / `max_counted_values`. Sets `overflows` if it dropped a value; its counts are then too low.
  [[nodiscard]] ValueCounter frequent_values(bool& overflows) const {
    ValueCounter counter;
    for (int64_t i = 0; i < records_; ++i) {
      const std::string_view text = cell(i).text;
      if (text.empty()) continue;
      ++counter.try_emplace(category_id(text), ValueCount{.record = i}).first->second.count;
      if (counter.size() <= max_counted_values) continue;
      overflows = true;
      for (auto& [id, value] : counter) --value.count;
      absl::erase_if(counter, [](const auto& entry) { return entry.second.count == 0; });
    }
    return counter;
  }

  /// Returns distinct values, the commonest first. It returns more than `max_value_slices` values
  /// whenever the column has more than that many.
  [[nodiscard]] std::vector<SideCell> commonest_values() const {
    bool overflows = false;
    ValueCounter counter = frequent_values(overflows);
    if (overflows) {
      for (auto& [id, value] : counter) value.count = 0;
      for (int64_t i = 0; i < records_; ++i) {
        const std::string_view text = cell(i).text;
        if (text.empty()) continue;
        // Where no value is frequent, the summary may be empty. The first values then fill it.
        const uint64_t id = category_id(text);
        if (counter.size() <= max_counted_values) counter.try_emplace(id, ValueCount{.record = i});
        if (const auto found = counter.find(id); found != counter.end()) ++found->second.count;
      }
    }
    std::vector<ValueCount> counts = mapped(counter, &ValueCounter::value_type::second);
    std::ranges::sort(
        counts, {}, [](const ValueCount& value) { return std::pair(-value.count, value.record); });
    return mapped(counts, [&](const ValueCount& value) { return cell(value.record); });
  }

  [[nodiscard]] SliceRule by_values(std::vector<SideCell> values) const {
    if (values.size() > max_value_slices) {
      values.resize(max_value_slices);
    } else if (column_.order != SideColumn::Order::none) {
      std::ranges::stable_sort(values, {}, [](const SideCell& value) {
        return std::isnan(value.sort_value) ? HUGE_VAL : value.sort_value;
      });
    }
    SliceRule rule;
    absl::flat_hash_map<uint64_t, size_t> positions;
    for (const SideCell& value : values) {
      positions[category_id(value.text)] = rule.names.size();
      rule.names.emplace_back(value.text);
    }
    const size_t other = rule.names.size();
    rule.names.insert(rule.names.end(), {"(other)", "(missing)"});
    rule.slice_of = [positions, other](const SideCell& value) {
      if (value.text.empty()) return other + 1;
      const auto found = positions.find(category_id(value.text));
      return found == positions.end() ? other : found->second;
    };
    return rule;
  }

  /// Ranges of about equal numbers of records. Each edge belongs to the range above it.
  [[nodiscard]] SliceRule by_ranges() const {
    std::vector<SideCell> sample;
    const Permutation shuffle(records_, RandomKey().with("ranges"));
    for (int64_t i = 0; i < records_ && std::ssize(sample) < range_sample_records; ++i) {
      if (const SideCell value = cell(shuffle(i)); !std::isnan(value.sort_value))
        sample.push_back(value);
    }
    std::ranges::stable_sort(sample, {}, &SideCell::sort_value);
    SliceRule rule;
    std::vector<double> edges;
    std::string from;
    for (int64_t range = 1; range < range_count && !sample.empty(); ++range) {
      auto edge = sample.begin() + (range * std::ssize(sample) / range_count);
      // A value so common that it fills a whole range gets a range to itself.
      const double previous = edges.empty() ? sample.front().sort_value : edges.back();
      if (edge->sort_value <= previous)
        edge = std::ranges::upper_bound(sample, previous, {}, &SideCell::sort_value);
      if (edge == sample.end()) break;
      edges.push_back(edge->sort_value);
      rule.names.push_back(
          fmt::format("{}below {}", from.empty() ? "" : from + " to ", edge->text));
      from = edge->text;
    }
    rule.names.insert(rule.names.end(),
                      {from.empty() ? "(any)" : from + " and above", "(missing)"});
    rule.slice_of = [edges](const SideCell& value) -> size_t {
      if (std::isnan(value.sort_value)) return edges.size() + 1;
      return std::ranges::upper_bound(edges, value.sort_value) - edges.begin();
    };
    return rule;
  }

  const SideColumn& column_;
  Selection selection_;  // Maps an evaluated record's index to its number in the data files.
  int64_t records_;
};

/// Whether a column's numbers are ids or categories, so that a range of them means nothing.
bool holds_ids_or_categories(const std::string& title, const Features& features) {
  for (const Feature& feature : features.spec().inputs) {
    if (feature.column.name == normalized_column_name(title))
      return feature.column.kind != Column::Kind::number;
  }
  return hint_of_name(title) == NameHint::id;
}

}  // namespace

// `locator` says where the data set is stored, and which of its records are selected.
Slices slice_records(const Locator& locator, const Features& features, const DataOptions& options,
                     const PrepareContext& context) {
  const SideColumn column = read_side_column({.name = locator.slice_column, .wants_order = true},
                                             list_sources(locator.paths, /*key=*/"", options),
                                             features.spec(), options, context);
  const std::optional<Selection> selection = locator.open_selection();
  if (!selection || column.store->records() != selection->total) refuse_damaged_store();
  return Slicer(column, *selection, locator.evaluated_records)
      .slice(!holds_ids_or_categories(column.title, features), context.cache_folder);
}

}  // namespace edl
