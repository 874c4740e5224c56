// libsvm and libFM: `LABEL INDEX:VALUE INDEX:VALUE ...`, with SVMlight's `qid:N` and `# comment`.
#include <optional>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/formats/format.h"
#include "core/formats/lines.h"

namespace edl {
namespace {

std::string_view before_libsvm_comment(std::string_view line) {
  return trimmed(line.substr(0, line.find('#')));
}

/// Removes the first word of `rest`, and returns it.
std::string_view take_word(std::string_view& rest) {
  size_t size = 0;
  while (size < rest.size() && !is_padding(rest[size])) ++size;
  const std::string_view word = rest.substr(0, size);
  rest = trimmed(rest.substr(size));
  return word;
}

struct SparseRecord {
  std::string_view label;  // Data to predict on may have none.
  std::vector<uint64_t> indices;
  std::vector<float> values;

  /// Returns the first word that is not understood.
  std::optional<std::string_view> read(std::string_view line) {
    indices.clear();
    values.clear();
    std::string_view rest = line;
    label = take_word(rest);
    if (label.find(':') != std::string_view::npos) {
      label = {};
      rest = line;
    }
    while (!rest.empty()) {
      const std::string_view word = take_word(rest);
      if (word.starts_with("qid:")) continue;
      const size_t colon = word.find(':');
      if (colon == std::string_view::npos) return word;
      const std::optional<uint64_t> index = parse_index(word.substr(0, colon));
      const std::optional<float> value = parse_number(word.substr(colon + 1));
      if (!index || !value) return word;
      indices.push_back(*index);
      values.push_back(*value);
    }
    return std::nullopt;
  }
};

class LibsvmReader final : public Reader {
 public:
  LibsvmReader(Input& input, const ReaderOptions& options) : text_(input, options) {
    info_.columns = {"label", "features"};
  }

  bool next(Chunk& chunk) override { return text_.next(chunk); }

  void parse(Chunk& chunk, RecordSink& sink) const override {
    Cell& label = sink.cell("label");
    Cell& features = sink.cell("features");
    SparseRecord record;
    for (LineCursor lines(chunk.bytes, chunk.start.line); !lines.done();) {
      const RecordLocation location = lines.next();
      const std::string_view line = before_libsvm_comment(location.source);
      if (line.empty()) continue;
      if (const auto word = record.read(line)) {
        sink.reject(location,
                    {.cause = fmt::format("{} is not INDEX:VALUE", backticked(*word)),
                     .hint = "an index is a whole number below 2^64, and a value a number"});
        continue;
      }
      label.set_text(record.label);
      features = {.kind = Cell::Kind::pairs, .numbers = record.values, .indices = record.indices};
      sink.accept(location);
    }
  }

 private:
  TextInput text_;
};

/// A file is libsvm by its name, or when most of the lines with more than one word start as libsvm
/// does.
bool recognises_libsvm(std::string_view start, std::string_view name) {
  if (name.ends_with(".libsvm") || name.ends_with(".libfm") || name.ends_with(".svm")) return true;
  int votes = 0;
  SparseRecord record;
  for (LineCursor lines(start); !lines.done();) {
    const std::string_view line = before_libsvm_comment(lines.next().source);
    if (line.empty()) continue;
    const bool whole = !record.read(line);
    if (whole && record.indices.empty() && parse_number(record.label)) continue;
    const bool fits = record.indices.size() > (whole ? 0 : 1) &&
                      record.label.find_first_of(",;|") == std::string_view::npos;
    votes += fits ? 1 : -1;
  }
  return votes > 0;
}

}  // namespace

const Format libsvm_format = {.name = "libsvm",
                              .is_text = true,
                              .recognises = recognises_libsvm,
                              .open = [](Input& input, const Source&,
                                         const ReaderOptions& options) -> std::unique_ptr<Reader> {
                                return std::make_unique<LibsvmReader>(input, options);
                              }};

}  // namespace edl
