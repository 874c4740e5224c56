// Holds one record of a prediction request, and presents it as if it were read from a file like the
// training data. A column's key is its normalised name. `key_fields_` and `copy_key` are instead
// about `data.key`, the columns that identify a record. `number` is a record's place in the
// request, counted from 1. A field's `given` is the request's value, `to_parse` is that value after
// any conversion, and `sink_name` is the name under which `parse` passes it on, if it does.
#include "core/predictor/served_record.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/formats/column_names.h"
#include "core/formats/times.h"

namespace edl {
namespace {

/// Clients may spell column names in any number of ways, so the cache from spellings to columns is
/// emptied at this size.
constexpr size_t max_spelling_bytes = size_t{4} << 20U;
constexpr size_t bytes_per_cache_entry = 80;
/// Text takes up to 32 times its size once it is split into words or items. docs/serving.md lists
/// this limit.
constexpr int64_t max_record_text_bytes = int64_t{4} << 20U;

std::span<const std::string_view> texts_in(const Cell& cell) {
  if (cell.kind == Cell::Kind::text) return {&cell.text, 1};
  return cell.kind == Cell::Kind::texts ? cell.texts : std::span<const std::string_view>();
}

}  // namespace

void refuse_record(int64_t number, const std::string& cause, std::string hint) {
  throw UserError({.code = "invalid_data",
                   .message = fmt::format("record {}: {}", with_commas(number), cause),
                   .hint = std::move(hint)});
}

void refuse_size(std::string message, std::string hint) {
  throw UserError(
      {.code = "request_too_large", .message = std::move(message), .hint = std::move(hint)});
}

ServedRecord::ServedRecord(const ServedPlan& plan)
    : was_trained_on_table_(!plan.plan().features.spec().header.empty()) {
  const Features::Spec& spec = plan.plan().features.spec();
  const DataOptions& data = plan.plan().job.data;
  const std::string& decimal = data.text.decimal.empty() ? spec.decimal_mark : data.text.decimal;
  if (!decimal.empty())
    info_.number_style = {.decimal = decimal == "," ? ',' : '.', .allows_thousands_marks = true};
  add_inputs(plan);
  const bool takes_image = !spec.image.shape.empty() && !spec.image.from_numeric_columns;
  key_fields_.reserve(data.key.size());
  for (const std::string& name : data.key) {
    const std::string key = resolve_column(name, data.columns.empty() ? spec.header : data.columns);
    // In `data.key`, `image` means the image's path, which a table of images calls `file`.
    key_fields_.push_back(field_of(takes_image && key == "image" ? "file" : key));
  }
  add_repeated_names(spec.header);
}

size_t ServedRecord::field_of(const std::string& key) {
  if (const std::optional<size_t> known = by_normalized_name_[key].field) return *known;
  const size_t field = fields_.size();
  fields_.emplace_back();
  by_normalized_name_[key].field = field;
  // `user.age` is nested in `user`.
  for (size_t dot = key.find('.'); dot != std::string::npos; dot = key.find('.', dot + 1))
    by_normalized_name_[key.substr(0, dot)].nested.push_back(field);
  return field;
}

void ServedRecord::add_inputs(const ServedPlan& plan) {
  for (const InputColumn& column : plan.input_columns()) {
    const bool is_image = column.kind == InputColumn::Kind::image;
    // For an image, `column.name` is always "image", which is what requests call it. The features
    // know it by `column.key`.
    const size_t index = field_of(is_image ? column.name : column.key);
    fields_[index].name = column.name;
    fields_[index].sink_name = is_image ? column.key : column.name;
    fields_[index].is_required = column.is_required;
    fields_[index].is_image = is_image;
  }
  for (const Feature& feature : plan.plan().features.spec().inputs) {
    const Column& column = feature.column;
    // A feature may be unused if the model's output is that of an inner layer (`--layer`).
    if (feature.is_unused_by_output || column.kind == Column::Kind::image) continue;
    Field& field = fields_[field_of(column.name)];
    field.holds_numbers |= column.kind == Column::Kind::number || column.is_padded_sequence;
    // A pair is libsvm's INDEX:VALUE.
    field.holds_pairs |= column.kind == Column::Kind::indices && !column.is_padded_sequence;
    if (column.is_timestamp && column.date_order == Column::DateOrder::unknown)
      field.ambiguous_date = &column;
  }
}

// Training renames a column whose key is taken by appending its position: in the header `T,t`, the
// second column became `t_1`. A request's `t` must mean that column too.
void ServedRecord::add_repeated_names(const std::vector<std::string>& header) {
  for (size_t position = 0; position < header.size(); ++position) {
    const std::string& name = header[position];
    if (!name.ends_with(fmt::format("_{}", position))) continue;
    const std::string stem = name.substr(0, name.rfind('_'));
    // Skips a name that merely ends in its position, and was not renamed after a clash.
    if (!by_normalized_name_.contains(normalized_column_name(stem)) &&
        !by_normalized_name_.contains(normalized_column_name(name)))
      continue;
    if (resolve_column(stem, header) == normalized_column_name(name))
      repeated_names_[stem] = normalized_column_name(name);
  }
}

void ServedRecord::clear() {
  for (Field& field : fields_) {
    field.is_given = false;
    field.given.kind = Cell::Kind::missing;
    field.given.texts_are_json_numbers = false;
  }
}

const ServedRecord::FieldsOfName* ServedRecord::find(std::string_view spelling) {
  if (const auto known = by_spelling_.find(spelling); known != by_spelling_.end())
    return known->second;
  const auto repeated = repeated_names_.find(spelling);
  const auto found = by_normalized_name_.find(
      repeated == repeated_names_.end() ? normalized_column_name(spelling) : repeated->second);
  const FieldsOfName* name = found == by_normalized_name_.end() ? nullptr : &found->second;
  if (spelling_bytes_ > max_spelling_bytes + (fields_.size() * 2 * bytes_per_cache_entry)) {
    by_spelling_.clear();
    spelling_bytes_ = 0;
  }
  spelling_bytes_ += spelling.size() + bytes_per_cache_entry;
  by_spelling_.emplace(spelling, name);
  return name;
}

Cell& ServedRecord::cell(std::string_view name) {
  const FieldsOfName* found = find(name);
  if (found == nullptr) return discarded_cell_;
  // A null `user` gives `user.age` too, as a missing value.
  for (const size_t nested : found->nested) fields_[nested].is_given = true;
  if (!found->field) return discarded_cell_;
  Field& field = fields_[*found->field];
  field.is_given = true;
  return field.given;
}

void ServedRecord::finish(int64_t number) {
  check_text_size(number);
  for (Field& field : fields_) {
    if (field.is_required && !field.is_given) refuse_absent(field, number);
    field.to_parse = field.given;
    // A JSON request gives every value as a list. If training read a table such as CSV, a lone text
    // is passed on as plain text, since only that may spell a list as `[a, b]`.
    if (was_trained_on_table_ && texts_in(field.given).size() == 1)
      field.to_parse.set_text(texts_in(field.given)[0]);
    if (field.holds_numbers && field.given.texts_are_json_numbers &&
        info_.number_style.decimal == ',')
      use_decimal_commas(field);
    if (field.holds_pairs) read_libsvm_pairs(field, number);
    if (field.ambiguous_date != nullptr) check_date(field, number);
  }
}

void ServedRecord::check_text_size(int64_t number) const {
  const auto fits = [&](bool counts_numbers) {
    int64_t bytes = 0;
    for (const Field& field : fields_) {
      if (field.sink_name.empty() || field.is_image) continue;
      for (const std::string_view text : texts_in(field.given))
        bytes += counts_numbers || !parse_double(text) ? std::ssize(text) : 0;
    }
    return bytes <= max_record_text_bytes;
  };
  // Numbers do not count toward the limit. Telling them from text takes parsing, so that is done
  // only for a record that is over the limit with its numbers counted.
  if (fits(/*counts_numbers=*/true) || fits(/*counts_numbers=*/false)) return;
  refuse_size(fmt::format("record {} has more than the limit of {} of text", with_commas(number),
                          counted(max_record_text_bytes, "byte")),
              "shorten its longest value");
}

void ServedRecord::refuse_absent(const Field& field, int64_t number) const {
  const int64_t others =
      std::ranges::count_if(
          fields_, [](const Field& other) { return other.is_required && !other.is_given; }) -
      1;
  throw UserError(
      {.code = "invalid_data",
       .message =
           fmt::format("record {} has no column {}{}", with_commas(number), backticked(field.name),
                       others > 0 ? ", and lacks " + counted(others, "other") : ""),
       .hint = "every record needs the columns that the model was trained on; a missing value is "
               "null"});
}

void ServedRecord::use_decimal_commas(Field& field) {
  const std::span<const std::string_view> texts = texts_in(field.given);
  if (texts.empty()) return;
  field.texts.assign(texts.begin(), texts.end());
  for (std::string& text : field.texts) std::ranges::replace(text, '.', ',');
  field.views.assign(field.texts.begin(), field.texts.end());
  field.to_parse.set_texts(field.views);
}

void ServedRecord::read_libsvm_pairs(Field& field, int64_t number) {
  const std::span<const std::string_view> texts = texts_in(field.given);
  const auto has_colon = [](std::string_view text) { return text.find(':') != std::string::npos; };
  if (std::ranges::none_of(texts, has_colon)) return;
  field.indices.clear();
  field.values.clear();
  for (std::string_view rest : texts) {
    // The libsvm line may still have its comment and its line break, and SVMlight's `qid:N`.
    rest = rest.substr(0, rest.find('#'));
    while (rest.ends_with('\n') || rest.ends_with('\r')) rest.remove_suffix(1);
    for (rest = trimmed(rest); !rest.empty();) {
      const std::string_view word(rest.begin(), std::ranges::find_if(rest, is_padding));
      rest = trimmed(rest.substr(word.size()));
      if (word.starts_with("qid:")) continue;
      const size_t colon = word.find(':');
      const std::optional<uint64_t> index = parse_index(word.substr(0, colon));
      const std::optional<float> value =
          colon == std::string_view::npos ? std::nullopt : parse_number(word.substr(colon + 1));
      if (!index || !value) {
        refuse_record(number,
                      fmt::format("the column {} holds {}, which is not INDEX:VALUE",
                                  backticked(field.name), backticked(word)),
                      "give a line of libsvm without its label, as in \"3:0.5 7:1\"");
      }
      field.indices.push_back(*index);
      field.values.push_back(*value);
    }
  }
  field.to_parse = {.kind = Cell::Kind::pairs, .numbers = field.values, .indices = field.indices};
}

// Refuses a date such as 03/04/2021 when training did not show whether the day or the month comes
// first. In a file other dates may settle that, but a served record must not depend on its
// neighbours.
void ServedRecord::check_date(const Field& field, int64_t number) {
  const std::span<const std::string_view> texts = texts_in(field.given);
  if (texts.size() != 1) return;
  const std::string_view text = trimmed(texts[0]);
  const std::string& format = field.ambiguous_date->date_format;
  if (text.empty() || (!format.empty() && parse_time_as(format, text))) return;
  if (parse_time(text, /*day_first=*/false).value_or(Timestamp{}).order != Timestamp::Order::either)
    return;
  refuse_record(number,
                fmt::format("in the column {}, either the day or the month may come first in {}",
                            backticked(field.name), backticked(text)),
                "write the date as 2024-12-31");
}

void ServedRecord::copy_key(size_t index, std::optional<std::string>& key) const {
  const Field& field = fields_[key_fields_[index]];
  if (!field.is_given) return;
  const Cell& cell = field.given;
  const std::span<const std::string_view> texts = texts_in(cell);
  key = texts.empty() ? "" : texts[0];
  if (cell.kind == Cell::Kind::numbers && !cell.numbers.empty()) key = number_text(cell.numbers[0]);
  if (cell.kind == Cell::Kind::doubles && !cell.doubles.empty()) key = number_text(cell.doubles[0]);
}

void ServedRecord::parse(Chunk& chunk, RecordSink& sink) const {
  for (const Field& field : fields_) {
    if (field.is_given && !field.sink_name.empty()) sink.cell(field.sink_name) = field.to_parse;
  }
  sink.accept(chunk.start);
}

}  // namespace edl
