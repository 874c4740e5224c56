// Decides how one data column is read for an input of a model imported from ONNX. `target` is that
// input, `seen` holds the column's statistics, and `request` holds the job's options for the
// column. `numbers` says how the data writes numbers, such as its decimal mark. `seen.lengths` is
// the range of the column's list lengths, and `seen.first_values()` is a sample: its first values
// that are not missing. A `title` is a column's name as the file spells it.
#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/features/named_inputs.h"
#include "core/formats/amounts.h"

namespace edl {
namespace {

/// An amount is a number as spreadsheets write it, such as `$1,200.50` or `12%`.
bool is_number_or_boolean(std::string_view text, NumberStyle numbers) {
  return parse_double(text, numbers) || parse_amount(text, numbers) || parse_boolean(text);
}

/// The separator in the column's lists of numbers, such as `101 2054 102`, or "" if it has none.
std::string separator_of_numbers(const ColumnStats& seen, NumberStyle numbers) {
  for (const std::string_view text : seen.first_values()) {
    const size_t mark = text.find_first_of("|;,");
    const size_t end = mark == std::string_view::npos ? text.find(' ') : mark;
    if (end == std::string_view::npos || parse_double(text, numbers)) continue;
    // Digits that are grouped by spaces are far more often a list than an amount.
    if (text[end] != ' ' && parse_amount(text, numbers)) continue;
    const std::string_view rest = trimmed(text.substr(end + 1));
    const auto is_item = [](std::string_view item) {
      return parse_double(trimmed(item)) || parse_boolean(trimmed(item));
    };
    if (is_item(text.substr(0, end)) && is_item(rest.substr(0, rest.find(text[end]))))
      return {text[end]};
  }
  return "";
}

[[noreturn]] void refuse_text(const NamedInput& target, const ColumnStats& seen) {
  const bool takes_integers = target.kind == NamedInput::Kind::integers;
  refuse_key("model.inputs",
             fmt::format(
                 "the input {} takes {}, and the column {} holds {}", backticked(target.name),
                 takes_integers ? "whole numbers" : "numbers", backticked(seen.title),
                 seen.first_value_count == 0 ? "none"
                                             : "text such as " + backticked(seen.first_non_number)),
             fmt::format("encode it as your PyTorch code does, or list it in `data.categorical`, "
                         "which {}",
                         takes_integers ? "numbers its sorted values from 1, with 0 for any other"
                                        : "gives each of its sorted values a one-hot place"));
}

void check_request(const FeatureRequest& request, const NamedInput& target) {
  const FeatureOptions& asked = request.options;
  const bool takes_integers = target.kind == NamedInput::Kind::integers;
  for (const auto& [key, is_unfit] :
       {std::pair{"embedding_dim", asked.embedding_dim.has_value()},
        std::pair{"expire_after_steps", asked.expire_after_steps.has_value()},
        std::pair{"table", !asked.table.empty()}, std::pair{"combiner", !asked.combiner.empty()},
        std::pair{"transform",
                  takes_integers && !asked.transform.empty() && asked.transform != "none"},
        std::pair{"type", takes_integers && (asked.type == "datetime" || asked.type == "text")}}) {
    if (!is_unfit) continue;
    refuse_key(request.key,
               fmt::format("the `{}` of {} does not apply to the imported model's input {}", key,
                           backticked(request.key), backticked(target.name)),
               "remove it; the module itself decides what becomes of its inputs");
  }
}

/// Whether the job asks for an encoding, such as categories or buckets, in place of the values.
bool is_encoded(const FeatureRequest& request, const NamedInput& target, bool holds_numbers) {
  const FeatureOptions& asked = request.options;
  if (request.is_type_inferred()) return false;  // The job leaves the column's type to the data.
  if (!asked.boundaries.empty() || asked.hash_buckets || asked.min_count) return true;
  if (asked.type == "numeric") return false;
  if (!holds_numbers) return asked.type != "ids";
  // An integer input takes whole numbers as category codes already. A `separator` makes a column
  // categorical by default, which is not a request for an encoding.
  return target.kind != NamedInput::Kind::integers && asked.separator.empty() &&
         asked.type != "ids";
}

void read_as_integers(const NamedInput& target, const FeatureRequest& request, Feature& feature) {
  if (request.options.fill) {
    refuse_key(request.key + ".fill", "a missing whole number is 0, and has no other `fill`",
               "remove the key, or fill the gaps in the data");
  }
  feature.type = Feature::Type::indices;  // Integers that are passed on as written.
  feature.column.kind = Column::Kind::indices;
  feature.column.is_padded_sequence = true;
  feature.column.width = target.width.value_or(0);  // The longest list allowed, or 0 for any.
}

void read_as_floats(const NamedInput& target, const ColumnStats& seen, FeatureRequest& request,
                    Feature& feature) {
  FeatureOptions& asked = request.options;
  Column& column = feature.column;
  if (asked.transform.empty()) asked.transform = "none";
  feature.takes_signed_log = asked.transform == "log";
  feature.spells_booleans_in_words = holds_boolean_words(seen);
  column.kind = Column::Kind::number;
  column.stores_doubles = true;
  column.reads_boolean_words = seen.booleans > 0 || target.kind == NamedInput::Kind::booleans;
  // A list longer than those seen so far widens the column, and its record is not rejected.
  column.refuses_unfit_values = false;
  column.width = std::max<int64_t>(1, seen.lengths.most);
  // Lists that differ in length are padded. Lists of one length are vectors, which must match the
  // model's input, unless that input is a mask or has no fixed width.
  const bool is_ragged = seen.lengths.least < column.width;
  const bool may_vary = target.kind == NamedInput::Kind::booleans || !target.width;
  column.is_padded_sequence =
      column.width > 1 && (is_ragged || (may_vary && asked.transform == "none"));
  if (!column.is_padded_sequence) return;
  column.width = std::max(column.width, target.width.value_or(1));
  if (asked.transform == "none") return;
  refuse_key(request.key + ".transform",
             fmt::format("the lists of {} are padded with zeros, and so are taken as written",
                         backticked(seen.title)),
             "scale them in the data or in the module");
}

}  // namespace

bool holds_numbers_or_booleans(const ColumnStats& seen, NumberStyle numbers) {
  // Sparse pairs are cells of `index:value` items, as in LIBSVM.
  if (seen.has_sparse_pairs || !separator_of_numbers(seen, numbers).empty()) return true;
  const std::vector<std::string_view> first_values = seen.first_values();
  if (seen.non_numbers > 0 && seen.lengths.most == 1 && !holds_boolean_words(seen) &&
      !is_mostly_numbers(seen)) {
    return false;
  }
  const auto count = std::ranges::count_if(
      first_values, [&](std::string_view text) { return is_number_or_boolean(text, numbers); });
  return 2 * count > std::ssize(first_values);
}

// `default_feature` is what a built-in model would get for the column, or null.
Feature feature_for_input(const NamedInput& target, const ColumnStats& seen, NumberStyle numbers,
                          const Feature* default_feature, FeatureRequest& request) {
  check_request(request, target);
  const bool takes_integers = target.kind == NamedInput::Kind::integers;
  const bool holds_numbers = holds_numbers_or_booleans(seen, numbers);
  const bool holds_pairs = seen.has_sparse_pairs && !takes_integers;
  if (default_feature != nullptr && (holds_pairs || is_encoded(request, target, holds_numbers))) {
    Feature feature = *default_feature;
    feature.column.is_padded_sequence = takes_integers && feature.column.is_list;
    if (feature.column.is_padded_sequence) feature.column.width = target.width.value_or(0);
    return feature;
  }
  if (seen.has_sparse_pairs || seen.images > 0) {
    refuse_key(
        "model.inputs",
        fmt::format("the input {} cannot take the {} of {}", backticked(target.name),
                    seen.images > 0 ? "images" : "`index:value` pairs", backticked(seen.title)),
        "they need an input of floats to themselves");
  }
  // A column with no value so far may yet hold numbers, so it is refused only once it shows text.
  if (!holds_numbers && seen.first_value_count > 0 && request.options.separator.empty() &&
      request.options.type != "numeric") {
    refuse_text(target, seen);
  }
  const std::string& stated = request.options.separator;
  Feature feature{
      .name = seen.name,
      .title = seen.title,
      .column = {.name = seen.name,
                 .separator = stated.empty() ? separator_of_numbers(seen, numbers) : stated,
                 .reads_money_and_lists = true}};  // Such as `$1,200` and `[1, 2]`.
  if (takes_integers) {
    read_as_integers(target, request, feature);
  } else {
    read_as_floats(target, seen, request, feature);
  }
  return feature;
}

}  // namespace edl
