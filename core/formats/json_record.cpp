// Turns RapidJSON's events for one JSON object into a record, with one cell per column. `path_` is
// the current column's name, such as `user.age`. An array gives a list of values, and an array of
// objects gives one list for each of their keys, such as `items.price`. `values_` has the values'
// texts, and a field is one cell's range of them. `arrays_` and `objects_in_arrays_` count open
// containers. `path_starts_` has the offset in `path_` where each open object's keys start.
#include "core/formats/json_record.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/schema/limits.h"

namespace edl {
namespace {

constexpr size_t max_json_path_bytes = 4096;

}  // namespace

void JsonRecord::begin() {
  fields_.clear();
  values_.clear();
  nested_values_.clear();
  path_.clear();
  path_starts_.clear();
  arrays_ = objects_in_arrays_ = 0;
}

void JsonRecord::end() {
  // Values from objects inside arrays arrive with their columns interleaved, so group them first.
  std::ranges::stable_sort(nested_values_, {}, &NestedValue::cell);
  for (const Cell* last = nullptr; const NestedValue& value : nested_values_) {
    if (value.cell != last) fields_.push_back({.cell = value.cell, .first_value = values_.size()});
    values_.push_back(value.text);
    fields_.back().has_strings |= value.is_string;
    last = value.cell;
  }
  for (size_t i = 0; i < fields_.size(); ++i) {
    const Field& field = fields_[i];
    const size_t end = i + 1 < fields_.size() ? fields_[i + 1].first_value : values_.size();
    field.cell->set_texts(std::span(values_).subspan(field.first_value, end - field.first_value));
    field.cell->texts_are_json_numbers = !field.has_strings;
  }
}

bool JsonRecord::StartObject() {
  if (!path_starts_.empty()) path_ += '.';
  if (arrays_ > 0) ++objects_in_arrays_;
  path_starts_.push_back(path_.size());
  return is_within_depth();
}

bool JsonRecord::Key(const char* name, size_t size, bool /*copy*/) {
  path_.resize(path_starts_.back());
  path_.append(name, size);
  if (path_.size() <= max_json_path_bytes) return true;
  problem_ = fmt::format("a key is longer than the limit of {} bytes", max_json_path_bytes);
  return false;
}

bool JsonRecord::EndObject(size_t /*members*/) {
  if (arrays_ > 0) --objects_in_arrays_;
  path_.resize(std::max<size_t>(1, path_starts_.back()) - 1);  // Also drops the dot, if any.
  path_starts_.pop_back();
  return true;
}

bool JsonRecord::StartArray() {
  if (arrays_++ == 0) start_field();
  return is_within_depth();
}

bool JsonRecord::EndArray(size_t /*elements*/) {
  --arrays_;
  return true;
}

bool JsonRecord::is_within_depth() {
  if (std::ssize(path_starts_) + arrays_ <= max_json_depth) return true;
  problem_ = fmt::format("the JSON is nested deeper than the limit of {}", max_json_depth);
  return false;
}

}  // namespace edl
