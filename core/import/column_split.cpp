// Splits the records into training and validation data by a time or group column. A record's rank
// is its time or a hash of its group, and the highest ranks are held out. Records of equal rank
// stay together. The cut is found by passes over the column, in fixed memory.
#include "core/import/column_split.h"

#include <bit>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/formats/values.h"
#include "core/import/side_column.h"
#include "core/store/record_list.h"

namespace edl {
namespace {

constexpr double default_split_fraction = 0.2;

/// The rank of a record that is malformed or has no value. It is the lowest, and is never held out.
constexpr uint64_t no_rank = 0;

/// Maps doubles to integers that sort in the same order.
uint64_t rank_of_number(double number) {
  const auto bits = std::bit_cast<uint64_t>(number + 0);  // Adding 0 turns -0 into 0.
  return number < 0 ? ~bits : bits | (uint64_t{1} << 63U);
}

/// A rank, with the number of records that lie above it and that have it.
struct RankCount {
  uint64_t rank = 0;
  int64_t above = 0;
  int64_t tied = 0;
};

class ColumnSplitter {
 public:
  /// Reads the time or group column as a side column: on its own, apart from the features.
  ColumnSplitter(const SourceList& sources, const Store& store, const Features::Spec& features,
                 const DataOptions& options, const PrepareContext& context, Import& import)
      : store_(store),
        context_(context),
        import_(import),
        by_time_(!options.validation_time.empty()),
        job_key_(by_time_ ? "data.validation_time" : "data.validation_group"),
        column_(read_side_column({options.split_column(), job_key_, by_time_}, sources, features,
                                 options, context)),
        missing_(options.missing_values),
        group_hash_key_(RandomKey(context.seed).with("groups")) {}

  Selection split(double fraction) {
    const int64_t ranked = count_ranked();
    const int64_t wanted = held_out_count(ranked, fraction);
    const RankCount cut = rank_from_top(wanted);
    if (cut.tied == ranked) {
      refuse_key(job_key_,
                 fmt::format("the column {} has a single value, so it cannot split the records",
                             backticked(column_.title)),
                 fmt::format("name another column, or remove `{}`", job_key_));
    }
    const int64_t with_ties = cut.above + cut.tied;
    const bool holds_out_ties =
        cut.above == 0 || (with_ties < ranked && with_ties - wanted <= wanted - cut.above);
    import_.held_out = holds_out_ties ? with_ties : cut.above;
    warn_if_far_from_wanted(wanted, ranked);
    write_list(holds_out_ties ? cut.rank : cut.rank + 1);

    Selection selection{.total = import_.records,
                        .held_out = import_.held_out,
                        .seed = context_.seed,
                        .split_list = Store::open(context_.cache_folder, import_.split_list)};
    if (!selection.split_list) refuse_damaged_store();
    return selection;
  }

 private:
  [[nodiscard]] uint64_t rank_of(int64_t record) const {
    // `take_is_bad` reads a stored record's first field, which says whether it is malformed.
    if (import_.bad_records > 0 && store_.record(record).take_is_bad()) return no_rank;
    const SideColumn::Cell cell = column_.cell(record);
    if (by_time_) return std::isnan(cell.sort_value) ? no_rank : rank_of_number(cell.sort_value);
    return missing_.contains(cell.text) ? no_rank
                                        : group_hash_key_.bits(category_id(cell.text)) | 1U;
  }

  int64_t count_ranked() {
    const std::string title = backticked(column_.title);
    if (!column_.first_unparsed_value.empty()) {
      refuse_key(
          job_key_,
          fmt::format("the column {} holds {}, which is not a date, a time or a number", title,
                      backticked(column_.first_unparsed_value)),
          fmt::format("add it to `data.missing_values`, or give the dates' pattern in {}",
                      backticked("features." + normalized_column_name(column_.title) + ".format")));
    }
    if (column_.store->records() != import_.records) refuse_damaged_store();
    int64_t ranked = 0;
    for (int64_t record = 0; record < import_.records; ++record) {
      ranked += rank_of(record) == no_rank ? 0 : 1;
    }
    if (ranked < 2) {
      refuse_key(job_key_,
                 fmt::format("the column {} has a value in {}, so it cannot split the records",
                             title, counted(ranked, "record")),
                 fmt::format("name another column, or remove `{}`", job_key_));
    }
    if (const int64_t lacking = import_.records - import_.bad_records - ranked; lacking > 0) {
      warn(fmt::format("the column {} has no value in {}; such records are trained on, and are "
                       "never held out",
                       title, counted(lacking, "record")),
           "if they may belong with the held-out records, fill them in or take them out");
    }
    return ranked;
  }

  /// The rank of the `wanted`-th highest record, by radix selection: each pass finds 16 more bits.
  [[nodiscard]] RankCount rank_from_top(int64_t wanted) const {
    constexpr unsigned digit_bits = 16;
    constexpr uint64_t last_digit = (uint64_t{1} << digit_bits) - 1;
    RankCount found;
    for (unsigned shift = 64; shift > 0;) {
      shift -= digit_bits;
      std::vector<int64_t> counts(last_digit + 1);
      for (int64_t record = 0; record < import_.records; ++record) {
        const uint64_t bits = rank_of(record) >> shift;
        if (bits >> digit_bits == found.rank) ++counts[bits & last_digit];
      }
      uint64_t digit = last_digit;
      while (found.above + counts[digit] < wanted) found.above += counts[digit--];
      found.rank = (found.rank << digit_bits) | digit;
      found.tied = counts[digit];
    }
    return found;
  }

  void warn_if_far_from_wanted(int64_t wanted, int64_t ranked) {
    if (2 * import_.held_out >= wanted && import_.held_out <= 2 * wanted) return;
    warn(fmt::format("equal values of {} stay on one side, so the split holds out {} of {} and "
                     "not {}",
                     backticked(column_.title), with_commas(import_.held_out),
                     counted(ranked, "record"), with_commas(wanted)),
         "change `data.validation_fraction`, or split by a column with more values");
  }

  /// Caches the split list: the numbers of the training records, and then of the held-out ones.
  void write_list(uint64_t least_held_rank) {
    RecordListWriter list(context_.cache_folder);
    std::pair<uint64_t, int64_t> earliest{UINT64_MAX, 0};  // The first held-out (rank, record).
    for (const bool lists_held : {false, true}) {
      for (int64_t record = 0; record < import_.records; ++record) {
        const uint64_t rank = rank_of(record);
        if ((rank >= least_held_rank) != lists_held) continue;
        list.add(record);
        if (lists_held) earliest = std::min(earliest, {rank, record});
      }
    }
    import_.split_list = list.publish();
    // Tells the user which records are held out.
    import_.split_rule = by_time_ ? fmt::format("{} from {} on", backticked(column_.title),
                                                printable(column_.cell(earliest.second).text, 60))
                                  : "whole groups of " + backticked(column_.title);
  }

  void warn(std::string message, std::string hint) {
    import_.warnings.push_back(
        {.code = "suspect_data", .message = std::move(message), .hint = std::move(hint)});
  }

  const Store& store_;  // The imported records.
  const PrepareContext& context_;
  Import& import_;  // The import's counts and warnings, to which the split is added.
  bool by_time_;
  std::string job_key_;  // The setting that names the column.
  /// The time or group column. A cell's `sort_value` is its number or time, or NaN.
  SideColumn column_;
  MissingValues missing_;
  RandomKey group_hash_key_;
};

}  // namespace

Selection split_by_column(const SourceList& sources, const Store& store,
                          const Features::Spec& features, const DataOptions& options,
                          const PrepareContext& context, Import& import) {
  return ColumnSplitter(sources, store, features, options, context, import)
      .split(options.validation_fraction.value_or(default_split_fraction));
}

}  // namespace edl
