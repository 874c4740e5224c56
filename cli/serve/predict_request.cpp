// Parses the JSON body of a prediction request, and hands its records to a sink.
#include "cli/serve/predict_request.h"

#include <deque>
#include <string>

#include <fmt/core.h>

#include "cli/serve/request_body.h"
#include "core/base/text.h"
#include "core/formats/json_record.h"

namespace edl {
namespace {

/// Whether the column's name is "image" once normalised. This runs for every string of an array, so
/// a long name is ruled out before any time is spent on normalising it.
bool names_image(std::string_view column) {
  constexpr size_t longest_spelling_bytes = 32;
  return column.size() <= longest_spelling_bytes && normalized_column_name(column) == "image";
}

constexpr const char* predict_body_hint = R"(send {"records": [{"column": value, ...}]})";

/// A RapidJSON handler that checks the body's outer form, and hands each record's contents to
/// `record_`.
class PredictBody final : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, PredictBody> {
 public:
  PredictBody(const PredictRequestOptions& options, RecordSink& sink)
      : options_(options), sink_(sink), record_(sink) {}

  [[nodiscard]] int64_t records() const { return records_; }

  // NOLINTBEGIN(readability-identifier-naming): RapidJSON calls these names.
  bool Null() { return count_value() && record_.Null(); }
  bool Bool(bool value) { return count_value() && record_.Bool(value); }
  bool RawNumber(const char* text, size_t size, bool copy) {
    return count_value() && record_.RawNumber(text, size, copy);
  }
  bool String(const char* text, size_t size, bool copy) {
    count_value();
    if (!options_.has_image || !names_image(record_.column()))
      return record_.String(text, size, copy);
    const std::string& bytes = images_.emplace_back(image_from_base64({text, size}, records_));
    return record_.String(bytes.data(), bytes.size(), copy);
  }

  bool StartObject() {
    if (stage_ == Stage::start) return enter(Stage::before_key);
    if (stage_ == Stage::between_records) {
      expect_at_most(++records_, options_.max_records, "record");
      record_.begin();
      images_.clear();
      stage_ = Stage::in_record;
    }
    return count_value() && check_limits(record_.StartObject());
  }

  bool Key(const char* name, size_t size, bool copy) {
    if (stage_ == Stage::in_record) return check_limits(record_.Key(name, size, copy));
    const std::string_view key(name, size);
    if (key != "records") {
      refuse_request(
          fmt::format("the body has the key {}, and takes only `records`", backticked(key)),
          predict_body_hint);
    }
    if (stage_ == Stage::end) refuse_request("the body has `records` twice", predict_body_hint);
    return enter(Stage::before_records);
  }

  bool EndObject(size_t members) {
    if (stage_ == Stage::before_key) refuse_request("the body has no `records`", predict_body_hint);
    if (stage_ != Stage::in_record) return true;
    record_.EndObject(members);
    if (record_.is_open()) return true;  // Only a nested object has ended.
    record_.end();
    sink_.accept({.record = records_});  // The record's number, counted from 1.
    return enter(Stage::between_records);
  }

  bool StartArray() {
    if (stage_ == Stage::before_records) return enter(Stage::between_records);
    return count_value() && check_limits(record_.StartArray());
  }

  bool EndArray(size_t elements) {
    return stage_ == Stage::in_record ? record_.EndArray(elements) : enter(Stage::end);
  }
  // NOLINTEND(readability-identifier-naming)

 private:
  enum class Stage : uint8_t { start, before_key, before_records, between_records, in_record, end };

  bool enter(Stage stage) {
    stage_ = stage;
    return true;
  }

  /// Counts a value towards the request's limit. Throws unless a value may come here.
  bool count_value() {
    if (stage_ == Stage::start) refuse_request("the body is not a JSON object", predict_body_hint);
    if (stage_ == Stage::before_records)
      refuse_request("`records` is not a list", predict_body_hint);
    if (stage_ != Stage::in_record) {
      refuse_request(fmt::format("record {} is not a JSON object", with_commas(records_ + 1)),
                     predict_body_hint);
    }
    expect_at_most(++values_, max_request_values, "value");
    return true;
  }

  /// Throws if `record_` has returned false, as it does for a long key or deep nesting.
  [[nodiscard]] bool check_limits(bool is_within_limits) const {
    if (is_within_limits) return true;
    refuse_request(fmt::format("record {}: {}", with_commas(records_), record_.problem()),
                   /*hint=*/"");
  }

  PredictRequestOptions options_;
  RecordSink& sink_;
  JsonRecord record_;
  std::deque<std::string> images_;  // Decoded images, which the current record's values point into.
  Stage stage_ = Stage::start;
  int64_t records_ = 0;
  int64_t values_ = 0;
};

}  // namespace

int64_t read_predict_request(std::string_view body, const PredictRequestOptions& options,
                             RecordSink& sink) {
  std::string json = json_of_body(body, predict_body_hint);
  PredictBody handler(options, sink);
  parse_request_json(json, handler, predict_body_hint);
  return handler.records();
}

}  // namespace edl
