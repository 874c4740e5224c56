// One JSON object as a record. A nested object gives columns such as `user.age`, and an array gives
// a list of the scalars in it. An array of objects gives a list for each of their keys, such as
// `items.price`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/json_syntax.h"
#include "core/formats/reader.h"

namespace edl {

/// Receives the parser's events for one object, and writes each column's values to its cell in a
/// RecordSink. The cells point into the parsed text. An event returns false if the nesting is too
/// deep or a key too long.
class JsonRecord final : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonRecord> {
 public:
  explicit JsonRecord(RecordSink& sink) : sink_(sink) {}

  /// Forgets the last record.
  void begin();
  /// Sets the cells, after the object's last event.
  void end();
  /// Whether the record's object has started and not ended.
  [[nodiscard]] bool is_open() const { return !path_starts_.empty(); }
  /// The column that the next value belongs to.
  [[nodiscard]] std::string_view column() const { return path_; }
  /// Why an event returned false.
  [[nodiscard]] const std::string& problem() const { return problem_; }

  // NOLINTBEGIN(readability-identifier-naming): RapidJSON calls these names.
  bool Null() { return add("", /*is_string=*/false); }
  bool Bool(bool value) { return add(value ? "true" : "false", /*is_string=*/false); }
  bool RawNumber(const char* text, size_t size, bool /*copy*/) {
    return add({text, size}, /*is_string=*/false);
  }
  bool String(const char* text, size_t size, bool /*copy*/) {
    return add({text, size}, /*is_string=*/true);
  }
  bool StartObject();
  bool Key(const char* name, size_t size, bool /*copy*/);
  bool EndObject(size_t /*members*/);
  bool StartArray();
  bool EndArray(size_t /*elements*/);
  // NOLINTEND(readability-identifier-naming)

 private:
  /// A column, whose values start at index `first_value` of `values_`.
  struct Field {
    Cell* cell = nullptr;
    size_t first_value = 0;
    bool has_strings = false;
  };
  /// A value in an object inside an array.
  struct NestedValue {
    Cell* cell = nullptr;
    std::string_view text;
    bool is_string = false;
  };

  void start_field() {
    fields_.push_back({.cell = &sink_.cell(path_), .first_value = values_.size()});
  }

  bool add(std::string_view text, bool is_string) {
    if (arrays_ == 0) start_field();
    if (objects_in_arrays_ == 0) {
      values_.push_back(text);
      fields_.back().has_strings |= is_string;
    } else {
      nested_values_.push_back({.cell = &sink_.cell(path_), .text = text, .is_string = is_string});
    }
    return true;
  }

  bool is_within_depth();

  RecordSink& sink_;
  std::vector<Field> fields_;
  std::vector<std::string_view> values_;
  std::vector<NestedValue> nested_values_;
  std::string path_;                 // The current keys joined by dots, such as `user.age`.
  std::vector<size_t> path_starts_;  // Where each open object's keys start in `path_`.
  int64_t arrays_ = 0;               // The arrays that are open.
  int64_t objects_in_arrays_ = 0;    // The open objects that are inside an array.
  std::string problem_;
};

}  // namespace edl
