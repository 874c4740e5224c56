// Tables of delimited text.
#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/formats/csv_sample.h"
#include "core/formats/format.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

std::string delimiter_note(char delimiter) {
  switch (delimiter) {
    case ',':
      return "commas";
    case ';':
      return "semicolons";
    case '\t':
      return "tabs";
    case ' ':
      return "spaces";
    default:
      return "split at " + backticked({&delimiter, 1});
  }
}

/// Excel reads the delimiter from a first line such as `sep=;`.
void read_separator_line(TextInput& text, TextOptions& options) {
  LineCursor lines(text.head());
  std::string line(lines.next().source);
  std::erase(line, '"');
  if (line.size() < 5 || !lowercase(line).starts_with("sep=")) return;
  if (line.find_first_not_of(line[4], 4) != std::string::npos) return;
  if (options.delimiter.empty()) options.delimiter = line.substr(4, 1);
  text.skip(lines.position());
}

class CsvReader final : public Reader {
 public:
  CsvReader(Input& input, const ReaderOptions& options) : text_(input, options) {
    TextOptions stated = options.text;
    read_separator_line(text_, stated);
    CsvSample sample = sample_table(text_.head(), text_.place(), stated);
    CsvHeader header = find_header(sample, options);
    syntax_ = sample.syntax;
    required_fields_ = header.required_fields;
    info_.numbers = detect_number_style(sample, header.first_row, stated);
    describe(header);
    info_.columns = std::move(header.names);
    if (header.first_row == 0) return;
    const SampleRow& above = sample.rows[header.first_row - 1];
    if (header.present) header_line_ = above.location.source;
    text_.skip(above.end);
  }

  bool next(Chunk& chunk) override {
    return text_.next(chunk, [this](std::string_view lines) { return whole_rows(lines, syntax_); });
  }

  void parse(Chunk& chunk, RecordSink& sink) const override {
    std::vector<Cell*> cells;
    cells.reserve(info_.columns.size());
    for (const std::string& column : info_.columns) cells.push_back(&sink.cell(column));

    RowSplitter rows(chunk.bytes, syntax_, chunk.start.line);
    while (rows.next()) {
      const std::span<const std::string_view> fields = rows.fields();
      if (rows.status() != RowSplitter::Status::whole || !has_every_column(fields)) {
        sink.reject(rows.location(), record_error_of(rows));
      } else if (rows.location().source != header_line_) {  // Joined files repeat the header.
        const size_t count = std::min(fields.size(), cells.size());
        for (size_t i = 0; i < count; ++i) cells[i]->set_text(fields[i]);
        sink.accept(rows.location());
      }
    }
  }

 private:
  void describe(const CsvHeader& header) {
    std::vector<std::string>& notes = info_.notes;
    notes.push_back(delimiter_note(syntax_.delimiter));
    if (info_.numbers.decimal == ',') notes.emplace_back("decimal commas");
    if (!syntax_.comment.empty()) notes.push_back(backticked(syntax_.comment) + " comments");
    if (header.title_rows > 0) {
      notes.push_back(counted(static_cast<int64_t>(header.title_rows), "title line") + " skipped");
    }
    if (!header.present) {
      notes.emplace_back("no header");
      info_.label_hint =
          "the file has no header: give the label's position from 0, or name the columns in "
          "`data.columns`; if it does have one, set `data.header` to true";
    }
    if (header.has_index) info_.auxiliary.push_back(header.names[0]);
  }

  /// A row may have empty fields past the last column.
  [[nodiscard]] bool has_every_column(std::span<const std::string_view> fields) const {
    const size_t columns = info_.columns.size();
    if (fields.size() <= columns) return fields.size() >= required_fields_;
    return std::ranges::all_of(fields.subspan(columns), &std::string_view::empty);
  }

  [[nodiscard]] RecordError record_error_of(const RowSplitter& rows) const {
    if (rows.status() == RowSplitter::Status::too_many_fields) {
      return {.cause = fmt::format("the row has more than {} fields, which is the limit",
                                   with_commas(max_columns))};
    }
    if (rows.status() != RowSplitter::Status::whole) {
      return {.cause = "a quote is not closed where its field ends",
              .hint = "a quote inside quotes is written twice"};
    }
    const bool too_many = rows.fields().size() > info_.columns.size();
    return {.cause = fmt::format("the row has {}, and the table has {}",
                                 counted(std::ssize(rows.fields()), "field"),
                                 counted(std::ssize(info_.columns), "column")),
            .hint = too_many ? "put quotes around a field that holds the delimiter, or set "
                               "`data.delimiter`"
                             : "add the missing fields, or set `data.delimiter`, `data.skip_rows` "
                               "or `data.comment`"};
  }

  TextInput text_;
  CsvSyntax syntax_;
  size_t required_fields_ = 0;
  std::string header_line_;
};

}  // namespace

const Format csv_format = {.name = "csv",
                           .is_text = true,
                           .recognises = [](std::string_view, std::string_view) { return true; },
                           .open = [](Input& input, const Source&,
                                      const ReaderOptions& options) -> std::unique_ptr<Reader> {
                             return std::make_unique<CsvReader>(input, options);
                           }};

}  // namespace edl
