// JSON Lines: one object per line. A nested object gives columns such as `user.age`, and an array
// gives a list of the plain values in it. An array of objects gives a list for each of their keys,
// such as `items.price`. Numbers stay as they are written.
#include <algorithm>
#include <optional>

#include <fmt/core.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include "core/base/text.h"
#include "core/formats/format.h"
#include "core/formats/lines.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

constexpr size_t max_json_path_bytes = 4096;

/// Receives the parser's events for one line, and fills the cells.
class JsonRecord final : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonRecord> {
 public:
  explicit JsonRecord(RecordSink& sink) : sink_(sink) {}

  /// Returns what is wrong with the line, if anything.
  std::optional<std::string> read(std::string_view line) {
    // Python writes NaN and Infinity, which JSON does not have.
    constexpr unsigned flags = unsigned{rapidjson::kParseInsituFlag} |
                               unsigned{rapidjson::kParseNumbersAsStringsFlag} |
                               unsigned{rapidjson::kParseNanAndInfFlag};
    if (!line.starts_with('{')) return "the line is not a JSON object";
    fields_.clear();
    values_.clear();
    nested_values_.clear();
    path_.clear();
    path_starts_.clear();
    arrays_ = objects_in_arrays_ = 0;
    line_ = line;
    rapidjson::InsituStringStream stream(line_.data());
    if (const rapidjson::ParseResult result = parser_.Parse<flags>(stream, *this);
        result.IsError()) {
      if (result.Code() == rapidjson::kParseErrorTermination) return problem_;
      std::string_view cause = rapidjson::GetParseError_En(result.Code());
      if (cause.ends_with('.')) cause.remove_suffix(1);
      return fmt::format("the line is not JSON at byte {}: {}", result.Offset() + 1,
                         lowercase(cause));
    }
    gather_nested_values();
    for (size_t i = 0; i < fields_.size(); ++i) {
      const size_t end = i + 1 < fields_.size() ? fields_[i + 1].first_value : values_.size();
      const size_t first = fields_[i].first_value;
      fields_[i].cell->set_texts(std::span(values_).subspan(first, end - first));
    }
    return std::nullopt;
  }

  // NOLINTBEGIN(readability-identifier-naming): RapidJSON calls these names.
  bool Null() { return add(""); }
  bool Bool(bool value) { return add(value ? "true" : "false"); }
  /// Numbers come here too.
  bool String(const char* text, size_t size, bool /*copy*/) { return add({text, size}); }

  bool StartObject() {
    if (!path_starts_.empty()) path_ += '.';
    if (arrays_ > 0) ++objects_in_arrays_;
    path_starts_.push_back(path_.size());
    return is_within_depth();
  }

  bool Key(const char* name, size_t size, bool /*copy*/) {
    path_.replace(path_starts_.back(), std::string::npos, name, size);
    if (path_.size() <= max_json_path_bytes) return true;
    problem_ = fmt::format("a key is longer than the limit of {} bytes", max_json_path_bytes);
    return false;
  }

  bool EndObject(size_t /*members*/) {
    if (arrays_ > 0) --objects_in_arrays_;
    path_.resize(std::max<size_t>(1, path_starts_.back()) - 1);
    path_starts_.pop_back();
    return true;
  }

  bool StartArray() {
    if (arrays_++ == 0) start_field();
    return is_within_depth();
  }

  bool EndArray(size_t /*elements*/) {
    --arrays_;
    return true;
  }
  // NOLINTEND(readability-identifier-naming)

 private:
  struct Field {
    Cell* cell = nullptr;
    size_t first_value = 0;
  };

  void start_field() {
    fields_.push_back({.cell = &sink_.cell(path_), .first_value = values_.size()});
  }

  bool add(std::string_view text) {
    if (arrays_ == 0) start_field();
    if (objects_in_arrays_ == 0) {
      values_.push_back(text);
    } else {
      nested_values_.emplace_back(&sink_.cell(path_), text);
    }
    return true;
  }

  void gather_nested_values() {
    std::ranges::stable_sort(nested_values_, {}, [](const auto& value) { return value.first; });
    for (const Cell* last = nullptr; const auto& [cell, text] : nested_values_) {
      if (cell != last) fields_.push_back({.cell = cell, .first_value = values_.size()});
      values_.push_back(text);
      last = cell;
    }
  }

  bool is_within_depth() {
    if (std::ssize(path_starts_) + arrays_ <= max_json_depth) return true;
    problem_ = fmt::format("the JSON is nested deeper than the limit of {}", max_json_depth);
    return false;
  }

  RecordSink& sink_;
  rapidjson::Reader parser_;
  std::string line_;  // The parser unescapes strings in place, and `values_` view them there.
  std::vector<Field> fields_;
  std::vector<std::string_view> values_;
  /// The values found in objects inside arrays, each with the cell that it belongs to.
  std::vector<std::pair<Cell*, std::string_view>> nested_values_;
  std::string path_;
  std::vector<size_t> path_starts_;  // Where each open object's keys start in `path_`.
  int64_t arrays_ = 0;
  int64_t objects_in_arrays_ = 0;
  std::string problem_;
};

/// A line's object, or nothing. An array that has an object on each line is read too.
std::string_view json_on_line(std::string_view line) {
  line = trimmed(line);
  if (line.starts_with("//") || line.starts_with('#') || line == "[" || line == "]") return {};
  if (line.starts_with("[{")) line.remove_prefix(1);
  if (line.ends_with("},") || line.ends_with("}]")) line.remove_suffix(1);
  return line;
}

RecordLocation first_json_line(std::string_view text, int64_t first_line) {
  for (LineCursor lines(text, first_line); !lines.done();) {
    const RecordLocation location = lines.next();
    if (!json_on_line(location.source).empty()) return location;
  }
  return {};
}

class JsonlReader final : public Reader {
 public:
  JsonlReader(Input& input, const ReaderOptions& options) : text_(input, options) {
    const RecordLocation first = first_json_line(text_.head(), text_.place().line);
    const std::string_view line = trimmed(first.source);
    if (line == "{" || (line.starts_with("[{") && line.ends_with("]") &&
                        (line.find("}, {") != std::string_view::npos ||
                         line.find("},{") != std::string_view::npos))) {
      refuse_file({.file = input.path(), .line = first.line},
                  "this is one JSON document, and JSON Lines has one object on each line",
                  "`jq -c '.[]' FILE` turns an array into lines, and `jq -c . FILE` objects");
    }
  }

  bool next(Chunk& chunk) override { return text_.next(chunk); }

  void parse(Chunk& chunk, RecordSink& sink) const override {
    JsonRecord record(sink);
    for (LineCursor lines(chunk.bytes, chunk.start.line); !lines.done();) {
      const RecordLocation location = lines.next();
      const std::string_view line = json_on_line(location.source);
      if (line.empty()) continue;
      if (std::optional<std::string> problem = record.read(line)) {
        sink.reject(location, {.cause = std::move(*problem),
                               .hint = "JSON Lines has one whole object on each line"});
      } else {
        sink.accept(location);
      }
    }
  }

 private:
  TextInput text_;
};

bool recognises_jsonl(std::string_view start, std::string_view name) {
  if (name.ends_with(".jsonl") || name.ends_with(".ndjson") || name.ends_with(".json")) return true;
  const std::string_view line = json_on_line(first_json_line(start, 1).source);
  return line == "{" || (line.starts_with('{') && trimmed(line.substr(1)).starts_with('"'));
}

}  // namespace

const Format jsonl_format = {.name = "jsonl",
                             .is_text = true,
                             .recognises = recognises_jsonl,
                             .open = [](Input& input, const Source&,
                                        const ReaderOptions& options) -> std::unique_ptr<Reader> {
                               return std::make_unique<JsonlReader>(input, options);
                             }};

}  // namespace edl
