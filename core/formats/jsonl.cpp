// JSON Lines: one object per line. A nested object gives columns such as `user.age`, and an array
// gives a list of the plain values in it. Numbers stay as they are written.
#include <algorithm>
#include <optional>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "core/data/limits.h"
#include "core/formats/format.h"
#include "core/formats/lines.h"

namespace edl {
namespace {

constexpr size_t max_json_path_bytes = 4096;

/// Python writes these three, which JSON does not have.
std::string with_quoted_non_numbers(std::string_view line) {
  std::string quoted;
  bool in_string = false;
  while (!line.empty()) {
    size_t size = in_string && line[0] == '\\' ? 2 : 1;
    if (line[0] == '"') in_string = !in_string;
    std::string_view quote;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (in_string || !line.starts_with(word)) continue;
      size = word.size();
      quote = "\"";
    }
    quoted.append(quote).append(line.substr(0, size)).append(quote);
    line.remove_prefix(std::min(size, line.size()));
  }
  return quoted;
}

/// Receives the parser's events for one line, and fills the cells.
class JsonRecord final : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit JsonRecord(RecordSink& sink) : sink_(sink) {}

  /// Returns what is wrong with the line, if anything.
  std::optional<std::string> read(std::string_view line) {
    if (!line.starts_with('{')) return "the line is not a JSON object";
    if (!parse(line) && !parse(with_quoted_non_numbers(line))) return problem_;
    views_.assign(values_.begin(), values_.end());
    for (size_t i = 0; i < fields_.size(); ++i) {
      const size_t end = i + 1 < fields_.size() ? fields_[i + 1].first_value : views_.size();
      const size_t first = fields_[i].first_value;
      fields_[i].cell->set_texts(std::span(views_).subspan(first, end - first));
    }
    return std::nullopt;
  }

  bool null() override { return add(""); }
  bool boolean(bool value) override { return add(value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return add(std::to_string(value)); }
  bool number_unsigned(uint64_t value) override { return add(std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& text) override { return add(text); }
  bool string(std::string& text) override { return add(text); }
  bool binary(binary_t& /*bytes*/) override { return false; }

  bool start_object(size_t /*size*/) override {
    if (arrays_ == 0 && !path_starts_.empty()) path_ += '.';
    if (arrays_ > 0) ++objects_in_arrays_;
    path_starts_.push_back(path_.size());
    return is_within_depth();
  }

  bool key(std::string& name) override {
    if (arrays_ == 0) path_.replace(path_starts_.back(), std::string::npos, name);
    if (path_.size() <= max_json_path_bytes) return true;
    problem_ = fmt::format("a key is longer than the limit of {} bytes", max_json_path_bytes);
    return false;
  }

  bool end_object() override {
    if (arrays_ > 0) --objects_in_arrays_;
    path_starts_.pop_back();
    return true;
  }

  bool start_array(size_t /*size*/) override {
    if (arrays_++ == 0) start_field();
    return is_within_depth();
  }

  bool end_array() override {
    --arrays_;
    return true;
  }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    const std::string_view text = error.what();
    const size_t dash = text.find(" - ");
    problem_ = fmt::format("the line is not JSON at byte {}: {}", position,
                           printable(text.substr(dash == std::string::npos ? 0 : dash + 3), 160));
    return false;
  }

 private:
  struct Field {
    Cell* cell = nullptr;
    size_t first_value = 0;
  };

  bool parse(std::string_view line) {
    fields_.clear();
    values_.clear();
    path_.clear();
    path_starts_.clear();
    arrays_ = objects_in_arrays_ = 0;
    return nlohmann::json::sax_parse(line, this);
  }

  void start_field() {
    fields_.push_back({.cell = &sink_.cell(path_), .first_value = values_.size()});
  }

  bool add(std::string text) {
    if (arrays_ == 0) start_field();
    if (objects_in_arrays_ == 0) values_.push_back(std::move(text));
    return true;
  }

  bool is_within_depth() {
    if (std::ssize(path_starts_) + arrays_ <= max_json_depth) return true;
    problem_ = fmt::format("the JSON is nested deeper than the limit of {}", max_json_depth);
    return false;
  }

  RecordSink& sink_;
  std::vector<Field> fields_;
  std::vector<std::string> values_;
  std::vector<std::string_view> views_;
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

Spot first_json_line(std::string_view text, int64_t first_line) {
  for (LineCursor lines(text, first_line); !lines.done();) {
    const Spot spot = lines.next();
    if (!json_on_line(spot.source).empty()) return spot;
  }
  return {};
}

class JsonlReader final : public Reader {
 public:
  JsonlReader(Input& input, const ReaderOptions& options) : text_(input, options) {
    const Spot first = first_json_line(text_.head(), text_.place().line);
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
      const Spot spot = lines.next();
      const std::string_view line = json_on_line(spot.source);
      if (line.empty()) continue;
      if (std::optional<std::string> problem = record.read(line)) {
        sink.reject(spot, {.cause = std::move(*problem),
                           .hint = "JSON Lines has one whole object on each line"});
      } else {
        sink.accept(spot);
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
