// JSON Lines: one object per line.
#include <optional>

#include "core/formats/format.h"
#include "core/formats/json_record.h"
#include "core/formats/lines.h"

namespace edl {
namespace {

class JsonLineParser {
 public:
  explicit JsonLineParser(RecordSink& sink) : record_(sink) {}

  /// Puts the line's values in the sink's cells (one per column), or returns what is wrong.
  std::optional<std::string> read(std::string_view line) {
    if (!line.starts_with('{')) return "the line is not a JSON object";
    line_ = line;
    record_.begin();
    const rapidjson::ParseResult result = parse_json_in_place(parser_, line_, record_);
    // The parse is terminated when `record_`, its SAX handler, refuses a value.
    if (result.Code() == rapidjson::kParseErrorTermination) return record_.problem();
    if (result.IsError()) return "the line is not JSON " + json_syntax_problem(result);
    record_.end();
    return std::nullopt;
  }

 private:
  rapidjson::Reader parser_;
  std::string line_;  // A copy that is parsed in place. The cells point into it.
  JsonRecord record_;
};

/// The JSON text on a line, or empty for a blank line or a comment. Strips an enclosing array's
/// brackets and commas, so that an array with one object on each line is read too.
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
    if (!json_on_line(location.line_text).empty()) return location;
  }
  return {};
}

class JsonlReader final : public Reader {
 public:
  JsonlReader(Input& input, const ReaderOptions& options) : text_(input, options) {
    // Peeks at the file's first lines, to refuse a file that is a single JSON document.
    const RecordLocation first = first_json_line(text_.head(), text_.place().line);
    const std::string_view line = trimmed(first.line_text);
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
    JsonLineParser parser(sink);
    for (LineCursor lines(chunk.bytes, chunk.start.line); !lines.done();) {
      const RecordLocation location = lines.next();
      const std::string_view line = json_on_line(location.line_text);
      if (line.empty()) continue;
      if (std::optional<std::string> problem = parser.read(line)) {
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
  const std::string_view line = json_on_line(first_json_line(start, 1).line_text);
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
