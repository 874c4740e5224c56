// Heuristics that tell a column's role (numeric, categorical, datetime or text), and whether it is
// a row id, from its name, its statistics (`seen`) and its first values. The statistics'
// `lengths` is the range of the cells' list lengths, in which a single value counts as 1.
#include "core/features/column_roles.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include <absl/strings/str_split.h>

#include "core/features/name_hints.h"
#include "core/formats/amounts.h"
#include "core/formats/times.h"
#include "core/formats/word_split.h"

namespace edl {
namespace {

using Values = std::vector<std::string_view>;

/// The fewest values from which to judge whether a column's values recur.
constexpr int64_t least_values_to_judge = 20;

template <typename Test>
double share_of(const Values& values, const Test& test) {
  return static_cast<double>(std::ranges::count_if(values, test)) /
         static_cast<double>(std::max<size_t>(1, values.size()));
}

double distinct_share(const Values& values) {
  std::unordered_set<uint64_t> ids;
  return share_of(values,
                  [&](std::string_view text) { return ids.insert(category_id(text)).second; });
}

double mean_words(const Values& values) {
  double words = 0;
  for (const std::string_view text : values) words += estimate_word_count(text);
  return words / static_cast<double>(std::max<size_t>(1, values.size()));
}

bool has_single_values(const ColumnStats& seen) { return seen.lengths.most == 1; }

bool holds_whole_numbers(const ColumnStats& seen) {
  return is_mostly_numbers(seen) && !seen.has_fractions && seen.money_or_percent_values == 0;
}

/// Whether `number` is a Unix time from 1980 to 2100. Unless the column's name suggests a time
/// (`has_time_name`), the unit must be finer than seconds, and the time between 2001 and 2033.
bool is_likely_unix_time(double number, bool has_time_name) {
  for (const double per_second : {1.0, 1e3, 1e6, 1e9}) {
    const double seconds = number / per_second;
    if (has_time_name ? seconds > 3e8 && seconds < 4.2e9
                      : per_second > 1 && seconds > 1e9 && seconds < 2e9)
      return true;
  }
  return false;
}

bool holds_timestamps(const Values& first_values, NameHint hint) {
  return share_of(first_values, [&](std::string_view text) {
           const std::optional<double> number = parse_double(text);
           if (!number) return parse_time(text, /*day_first=*/false).has_value();
           return hint != NameHint::id &&
                  (time_from_yyyymmdd(*number) ||
                   is_likely_unix_time(*number, hint == NameHint::timestamp));
         }) >= 0.95;
}

/// The character that splits the cells into lists, or "" if they are not lists. `|` splits unless
/// the items are sentences. With `;` or `,` the items must also recur and not start with a space.
/// With `,` no item may contain a space, so `$1,000 - $1,999` is not a list.
std::string separator_of(const Values& first_values) {
  for (const char separator : {'|', ';', ','}) {
    const auto is_split = [&](std::string_view text) {
      return text.find(separator) != std::string_view::npos && !parse_amount(text, {}) &&
             !parse_amount(text, {.decimal = ','});
    };
    if (share_of(first_values, is_split) < 0.1) continue;
    Values items;
    size_t longest = 0;
    for (const std::string_view text : first_values) {
      const size_t before = items.size();
      for (const absl::string_view item :
           absl::StrSplit(absl::string_view(text.data(), text.size()), separator)) {
        items.emplace_back(item.data(), item.size());
      }
      longest = std::max(longest, items.size() - before);
    }
    const bool is_spaced = share_of(items, [&](std::string_view item) {
                             return separator == ',' ? item.find(' ') != std::string_view::npos
                                                     : item.starts_with(' ');
                           }) > 0;
    const bool is_list =
        separator == '|' || (!is_spaced && longest > 2 && distinct_share(items) < 0.5);
    if (is_list && mean_words(items) < 3) return {separator};
  }
  return "";
}

/// Whether the values have several words and seldom recur, or are many different sentences.
bool holds_free_text(const Values& first_values) {
  const double words = mean_words(first_values);
  const double distinct = distinct_share(first_values);
  if (words >= 5 && distinct * static_cast<double>(first_values.size()) > least_values_to_judge)
    return true;
  return distinct > 0.5 && words >= (std::ssize(first_values) < least_values_to_judge ? 5 : 1.8);
}

/// Whether a column's whole numbers are category codes, such as zip codes, and not quantities.
bool are_codes(const ColumnStats& seen, const Values& first_values, NameHint hint) {
  constexpr double least_long_id = 1e14;
  // An anonymous column, such as `C14`, may hold codes or counts. Counts are mostly below this.
  constexpr double least_anonymous_code = 20;
  const auto share_at_least = [&](double bound) {
    return share_of(first_values, [&](std::string_view text) {
      return std::abs(parse_double(text).value_or(0)) >= bound;
    });
  };
  const auto has_leading_zero = [](std::string_view text) {
    return text.size() > 1 && text[0] == '0' && is_digit(text[1]);
  };
  if (hint == NameHint::quantity || (seen.range.least >= 0 && seen.range.most <= 1)) return false;
  if (hint == NameHint::id || std::ranges::any_of(first_values, has_leading_zero)) return true;
  if (hint == NameHint::anonymous && share_at_least(least_anonymous_code) > 0.9 &&
      distinct_share(first_values) < 0.9)
    return true;
  return seen.range.most >= least_long_id && share_at_least(least_long_id) > 0.9 &&
         share_of(first_values, [](std::string_view text) {
           return text.find_first_of("eE") != std::string_view::npos;
         }) == 0;
}

/// Whether the values are the whole numbers of a range, each once.
bool is_consecutive_range(const ColumnStats& seen) {
  const auto count = static_cast<double>(seen.numbers);
  const auto [least, most] = seen.range;
  return most - least + 1 == count && most * count < 0x1p52 &&
         seen.sum == count * (least + most) / 2;
}

}  // namespace

ColumnRole infer_role(const ColumnStats& seen) {
  const Values first_values = seen.first_values();
  const NameHint hint = hint_of_name(seen.title);
  if (holds_boolean_words(seen)) return {"numeric"};
  if (has_single_values(seen) && holds_timestamps(first_values, hint)) return {"datetime"};

  const std::string separator = separator_of(first_values);
  const bool is_ragged = seen.lengths.least < seen.lengths.most;
  if (is_mostly_numbers(seen) && (!is_ragged || seen.has_fractions)) {
    return {holds_whole_numbers(seen) && are_codes(seen, first_values, hint) ? "categorical"
                                                                             : "numeric",
            separator};
  }
  // Free text may look like a list by chance, so ignore lists in 1% of the cells or fewer.
  const bool has_lists = !separator.empty() || seen.multi_value_cells * 100 > seen.non_numbers;
  return {
      !has_lists && hint != NameHint::id && holds_free_text(first_values) ? "text" : "categorical",
      separator};
}

bool is_mostly_numbers(const ColumnStats& seen) {
  constexpr int64_t numbers_per_non_number = 19;
  return seen.numbers > 0 && (seen.non_numbers * numbers_per_non_number <= seen.numbers ||
                              (seen.non_numbers == 1 && seen.numbers > 3));
}

// The number of values that a numeric or datetime column cannot parse.
int64_t stray_values(const Column& column, const ColumnStats& seen) {
  if (column.is_timestamp) return seen.non_times;
  return seen.non_numbers - (column.reads_boolean_words ? seen.booleans : 0);
}

bool starts_with_booleans(const ColumnStats& seen) {
  const Values first_values = seen.first_values();
  const auto has_letter_of = [&](std::string_view letters) {
    return std::ranges::any_of(first_values, [&](std::string_view text) {
      return text.size() == 1 && letters.find(text[0]) != std::string_view::npos;
    });
  };
  // A column that mixes T/F with Y/N holds category codes, such as `T`, `F` and `N`.
  return share_of(first_values,
                  [](std::string_view text) { return parse_boolean(text).has_value(); }) == 1 &&
         !(has_letter_of("tfTF") && has_letter_of("ynYN"));
}

// Whether all values are booleans, and some are words such as `yes` rather than 0 or 1.
bool holds_boolean_words(const ColumnStats& seen) {
  return seen.non_numbers > 0 && seen.booleans == seen.non_numbers && has_single_values(seen) &&
         !seen.has_fractions && seen.range.least >= 0 && seen.range.most <= 1 &&
         starts_with_booleans(seen);
}

// Whether `NA` is a category, as it is in a column of words where blanks mark missing values.
bool has_na_category(const ColumnStats& seen) {
  return seen.na_cells > 0 && seen.blanks > 0 &&
         std::ranges::any_of(seen.first_values(), [](std::string_view text) {
           return !parse_double(text) && !parse_boolean(text);
         });
}

bool is_number_with_unit(std::string text) {
  constexpr size_t max_unit_bytes = 5;
  const size_t size = text.size();
  if (const size_t space = text.rfind(' ');
      space != std::string::npos && size - space <= 1 + max_unit_bytes) {
    text.resize(space);
  }
  std::erase(text, ',');
  return text.size() < size && parse_double(text);
}

bool may_be_row_id(const ColumnStats& seen) {
  // The sum below is positive if any cell held binary data or an image.
  if (seen.first_value_count < least_values_to_judge || !has_single_values(seen) ||
      seen.first_binary_value_bytes + seen.images > 0)
    return false;
  if (is_mostly_numbers(seen) && !holds_whole_numbers(seen)) return false;
  if (distinct_share(seen.first_values()) < 0.95) return false;
  const ColumnRole role = infer_role(seen);
  // A `serial` name is one such as `row` or `case_number`.
  if (role.type == "numeric") return hint_of_name(seen.title) == NameHint::serial;
  return role.type == "categorical" && role.separator.empty() &&
         !is_number_with_unit(seen.first_non_number) &&
         (!seen.has_fractions || seen.non_numbers > seen.numbers);
}

bool is_row_id(const ColumnStats& seen, int64_t records) {
  const int64_t values = seen.numbers + seen.non_numbers;
  if (values < least_values_to_judge || 10 * values < 9 * records) return false;
  // Allow a few repeated ids, since a file may hold duplicate records.
  if (may_be_row_id(seen)) return seen.repeats.distinct_share() >= 0.99;
  // A name such as `x`, `year` or `age` (an `axis`) is a measurement, even if it counts up by one.
  const NameHint hint = hint_of_name(seen.title);
  return has_single_values(seen) && holds_whole_numbers(seen) && is_consecutive_range(seen) &&
         hint != NameHint::axis && hint != NameHint::timestamp && hint != NameHint::quantity &&
         distinct_share(seen.first_values()) == 1 && infer_role(seen).type == "numeric";
}

}  // namespace edl
