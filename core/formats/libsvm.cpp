// libsvm and libFM: `LABEL INDEX:VALUE INDEX:VALUE ...`, with SVMlight's `qid:N` and `# comment`,
// and XGBoost's `LABEL:WEIGHT`.
#include <optional>
#include <set>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/formats/column_names.h"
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
  std::string_view weight;
  std::string_view query;
  std::vector<uint64_t> indices;
  std::vector<float> values;

  /// Returns the first word that is not understood, or nothing on success.
  std::optional<std::string_view> read(std::string_view line, bool has_weights) {
    indices.clear();
    values.clear();
    std::string_view rest = line;
    label = take_word(rest);
    weight = "1";
    query = {};
    if (const size_t colon = label.find(':'); colon != std::string_view::npos && has_weights) {
      weight = label.substr(colon + 1);
      label = label.substr(0, colon);
    } else if (colon != std::string_view::npos) {
      label = {};
      rest = line;
    }
    while (!rest.empty()) {
      const std::string_view word = take_word(rest);
      if (word.starts_with("qid:")) {
        query = word.substr(word.find(':') + 1);
        continue;
      }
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

/// Whether a first word with a colon is `LABEL:WEIGHT`. In data to predict on, it may instead be
/// the first `INDEX:VALUE` of a record with no label.
bool starts_with_weights(TextInput& text, const ReaderOptions& options) {
  std::set<uint64_t> ambiguous;  // Leading numbers that could be either labels or indices.
  SparseRecord record;
  for (LineCursor lines(text.head()); !lines.done();) {
    const std::string_view line = before_libsvm_comment(lines.next().line_text);
    std::string_view rest = line;
    if (take_word(rest).find(':') == std::string_view::npos) continue;
    if (!options.for_prediction) return true;
    record.read(line, /*has_weights=*/true);
    const std::optional<uint64_t> first = parse_index(record.label);
    if (!first && parse_number(record.label)) return true;
    // `training_header` is the training data's column names.
    if (!first || !has_column(options.training_header, libsvm_weight_column)) continue;
    // A line's indices rise, so a leading number that is not below the next index is a label.
    if (!record.indices.empty() && *first >= record.indices[0]) return true;
    ambiguous.insert(*first);
  }
  if (ambiguous.empty()) return false;
  if (ambiguous == std::set<uint64_t>{0, 1}) return true;
  refuse_file(text.place(), "the first word of each line may be `LABEL:WEIGHT` or `INDEX:VALUE`",
              "start each line with a label that has no weight; any number will do");
}

class LibsvmReader final : public Reader {
 public:
  LibsvmReader(Input& input, const ReaderOptions& options)
      : text_(input, options), has_weights_(starts_with_weights(text_, options)) {
    info_.columns = {"label", "features"};
    if (has_weights_) info_.notes.emplace_back("weighted labels");
    // A file without weights may be read along with weighted ones. Its records get the weight 1.
    // A column that is `unused_by_default` is a feature only if the job says so.
    if (has_weights_ || has_column(options.training_header, libsvm_weight_column)) {
      info_.columns.emplace_back(libsvm_weight_column);
      info_.unused_by_default.emplace_back(libsvm_weight_column);
    }
    // The query id becomes a column only if the job says how to use it.
    if (has_column(options.columns_with_stated_role, "qid")) {
      info_.columns.emplace_back("qid");
      info_.unused_by_default.emplace_back("qid");
    }
  }

  bool next(Chunk& chunk) override { return text_.next(chunk); }

  void parse(Chunk& chunk, RecordSink& sink) const override {
    Cell& label = sink.cell("label");
    Cell& features = sink.cell("features");
    Cell unused;
    const auto optional_cell = [&](std::string_view name) -> Cell& {
      return has_column(info_.unused_by_default, name) ? sink.cell(name) : unused;
    };
    Cell& weight = optional_cell(libsvm_weight_column);
    Cell& query = optional_cell("qid");
    SparseRecord record;
    for (LineCursor lines(chunk.bytes, chunk.start.line); !lines.done();) {
      const RecordLocation location = lines.next();
      const std::string_view line = before_libsvm_comment(location.line_text);
      if (line.empty()) continue;
      if (const auto bad_word = record.read(line, has_weights_)) {
        sink.reject(location,
                    {.cause = fmt::format("{} is not INDEX:VALUE", backticked(*bad_word)),
                     .hint = "an index is a whole number below 2^64, and a value a number"});
        continue;
      }
      label.set_text(record.label);
      weight.set_text(record.weight);
      query.set_text(record.query);
      features = {.kind = Cell::Kind::pairs, .numbers = record.values, .indices = record.indices};
      sink.accept(location);
    }
  }

 private:
  TextInput text_;
  bool has_weights_;
};

/// A file is libsvm by its extension, or when most of its lines have `INDEX:VALUE` pairs. Lines
/// with only a label do not count.
bool recognises_libsvm(std::string_view start, std::string_view name) {
  if (name.ends_with(".libsvm") || name.ends_with(".libfm") || name.ends_with(".svm")) return true;
  int votes = 0;
  SparseRecord record;
  for (LineCursor lines(start); !lines.done();) {
    const std::string_view line = before_libsvm_comment(lines.next().line_text);
    if (line.empty()) continue;
    const bool parses =
        !record.read(line, /*has_weights=*/false) || !record.read(line, /*has_weights=*/true);
    if (parses && record.indices.empty() && parse_number(record.label)) continue;
    const bool looks_like_libsvm = record.indices.size() > (parses ? 0 : 1) &&
                                   record.label.find_first_of(",;|") == std::string_view::npos;
    votes += looks_like_libsvm ? 1 : -1;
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
