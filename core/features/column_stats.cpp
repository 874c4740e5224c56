// Collects statistics of each data column, and merges those of consecutive chunks of records.
#include "core/features/column_stats.h"

#include "core/base/text.h"

namespace edl {
namespace {

/// The limit on the total size of a column's distinct values, which bounds the memory that a column
/// of long texts takes.
int64_t max_distinct_bytes(int64_t max_distinct) {
  constexpr int64_t typical_category_bytes = 64;
  constexpr int64_t spare_category_bytes = 1 << 20;
  return spare_category_bytes + (max_distinct * typical_category_bytes);
}

}  // namespace

// Estimates how often a column's values repeat, by counting only those with the smallest hashes,
// which are a fair sample of the distinct values.
void RepeatSample::add(uint64_t hash, int64_t count) {
  constexpr size_t sample_size = 2048;
  if (counts_.size() == sample_size && hash > counts_.rbegin()->first) return;
  counts_[hash] += count;
  if (counts_.size() > sample_size) counts_.erase(std::prev(counts_.end()));
}

void RepeatSample::add(const RepeatSample& other) {
  for (const auto& [hash, count] : other.counts_) add(hash, count);
}

double RepeatSample::distinct_share() const {
  int64_t values = 0;
  for (const auto& [hash, count] : counts_) values += count;
  return values == 0 ? 1 : static_cast<double>(counts_.size()) / static_cast<double>(values);
}

// Keeps a column's first values as examples, joined in `first_value_bytes` and each ended by NUL.
void ColumnStats::add_first_value(std::string_view text) {
  constexpr size_t max_kept_value_bytes = 256;
  if (first_value_count == max_first_values) return;
  first_value_bytes.append(text.substr(0, std::min(text.find('\0'), max_kept_value_bytes))) += '\0';
  ++first_value_count;
}

std::vector<std::string_view> ColumnStats::first_values() const {
  std::vector<std::string_view> values;
  for (std::string_view rest = first_value_bytes; !rest.empty();
       rest.remove_prefix(values.back().size() + 1)) {
    values.push_back(rest.substr(0, rest.find('\0')));
  }
  return values;
}

void ColumnStats::add_image(ImageSize size) {
  if (first_image.value_count() == 0) first_image = size;
  image_sizes_vary |= size.height != first_image.height || size.width != first_image.width;
  has_colour |= size.channels > 1;
}

bool ColumnStats::is_too_many(size_t count, int64_t bytes) const {
  return static_cast<int64_t>(count) > max_distinct || bytes > max_distinct_bytes(max_distinct);
}

std::string ColumnStats::exceeded_limit_text() const {
  return too_many_bytes ? byte_size(max_distinct_bytes(max_distinct)) + " of text"
                        : counted(max_distinct, "value");
}

void ColumnStats::merge(ColumnStats&& later) {
  if (title.empty()) title = std::move(later.title);   // The name as the file spells it.
  is_unused_by_default |= later.is_unused_by_default;  // A feature only if the job names it.
  cells += later.cells;
  lengths.add(later.lengths);  // Values per cell. A list is a cell of several values.
  if (first_length == 0) first_length = later.first_length;
  multi_value_cells += later.multi_value_cells;
  lists_without_separator += later.lists_without_separator;  // Such as JSON arrays.
  blanks += later.blanks;
  na_cells += later.na_cells;
  for (const std::string_view text : later.first_values()) add_first_value(text);
  repeats.add(later.repeats);

  numbers += later.numbers;
  money_or_percent_values += later.money_or_percent_values;
  has_fractions |= later.has_fractions;
  range.add(later.range);
  sum += later.sum;

  if (non_numbers == 0) {
    first_non_number = std::move(later.first_non_number);
    first_non_number_place = std::move(later.first_non_number_place);
  }
  non_numbers += later.non_numbers;
  booleans += later.booleans;
  // The size of the first value that is raw bytes and not text.
  if (first_binary_value_bytes == 0) first_binary_value_bytes = later.first_binary_value_bytes;

  // For a column of dates: how many values are not dates, and the first example of each kind.
  non_times += later.non_times;
  for (const auto example : {&ColumnStats::first_non_time, &ColumnStats::day_first_date,
                             &ColumnStats::month_first_date, &ColumnStats::ambiguous_date}) {
    if ((this->*example).empty()) this->*example = std::move(later.*example);
  }

  has_sparse_pairs |= later.has_sparse_pairs;
  indices.add(later.indices);  // The range of the indices in sparse `index:value` pairs.

  images += later.images;
  if (later.first_image.value_count() > 0) add_image(later.first_image);
  image_sizes_vary |= later.image_sizes_vary;
  has_colour |= later.has_colour;
  max_16_bit_pixel = std::max(max_16_bit_pixel, later.max_16_bit_pixel);

  max_distinct = later.max_distinct;
  if (too_many_distinct) return;
  std::string scratch;
  // `distinct` maps each category's hash to its first spelling.
  for (auto& [id, text] : later.distinct) {
    const auto [entry, is_new] = distinct.try_emplace(id, std::move(text));
    if (is_new) distinct_bytes += std::ssize(normalized_category(entry->second, scratch));
  }
  too_many_distinct = later.too_many_distinct || is_too_many(distinct.size(), distinct_bytes);
  too_many_bytes = too_many_distinct && std::ssize(distinct) <= max_distinct;
  if (too_many_distinct) distinct = {};
}

const ColumnStats* DataStats::find(std::string_view name) const {
  const auto found = index_by_name.find(name);
  return found == index_by_name.end() ? nullptr : &columns[found->second];
}

void DataStats::add(const std::string& name) {
  index_by_name.try_emplace(name, columns.size());
  columns.push_back({.name = name});
}

// An update without a `position` in `columns` is matched by name.
void DataStats::merge(std::vector<StatsUpdate> updates) {
  for (auto& [position, later] : updates) {
    if (!position && !index_by_name.contains(later.name)) add(later.name);
    ColumnStats& column = columns[position ? *position : index_by_name.at(later.name)];
    column.merge(std::move(later));
  }
}

}  // namespace edl
