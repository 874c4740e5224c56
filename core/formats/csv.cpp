// Reads CSV and other tables of delimited text.
#include <algorithm>
#include <bitset>
#include <iterator>
#include <ranges>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/formats/csv_sample.h"
#include "core/formats/csv_totals.h"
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
    case hive_delimiter:
      return "Hive's delimiters";
    default:
      return "split at " + backticked({&delimiter, 1});
  }
}

/// Excel reads the delimiter from a first line such as `sep=;`.
void read_separator_line(TextInput& text, TextOptions& options) {
  LineCursor lines(text.head());
  std::string line(lines.next().line_text);
  std::erase(line, '"');
  if (line.size() < 5 || !lowercase(line).starts_with("sep=")) return;
  if (line.find_first_not_of(line[4], 4) != std::string::npos) return;
  if (options.delimiter.empty()) options.delimiter = line.substr(4, 1);
  text.skip(lines.position());
}

/// Recognises a repeat of the header row, which occurs where files were joined with `cat`.
class RepeatedHeader {
 public:
  RepeatedHeader() = default;
  explicit RepeatedHeader(std::vector<std::string> fields)
      : fields_(std::move(fields)), has_words_(!std::ranges::all_of(fields_, looks_like_number)) {
    for (const std::string& field : fields_) first_bytes_.set(first_byte(field));
  }

  /// Whether the current row repeats the header. Throws if it has the header's names in another
  /// order, since the records below it would then be read into the wrong columns.
  [[nodiscard]] bool matches(const RowSplitter& rows, const std::string& file) const {
    const std::span<const std::string_view> row = rows.fields();
    if (row.size() != fields_.size() || row.empty() || !first_bytes_[first_byte(row[0])] ||
        !first_bytes_[first_byte(row.back())]) {
      return false;
    }
    if (std::ranges::equal(row, fields_)) return true;
    const auto is_name = [&](std::string_view field) {
      return std::ranges::count(fields_, field) > 0;
    };
    if (!has_words_ || !std::ranges::all_of(row, is_name) ||
        !std::is_permutation(row.begin(), row.end(), fields_.begin())) {
      return false;
    }
    refuse_file(
        {.file = file,
         .line = rows.location().line,
         .source = std::string(rows.location().line_text)},
        "the header comes again here, with its columns in another order",
        "name the files that were joined one by one, or by a glob: columns then match by name");
  }

 private:
  static uint8_t first_byte(std::string_view field) { return field.empty() ? 0 : field[0]; }

  std::vector<std::string> fields_;
  bool has_words_ = false;
  std::bitset<256> first_bytes_;  // The header fields' first bytes, to reject most rows quickly.
};

/// Apache Hive separates the items of an array with the byte 0x02.
void set_hive_field(std::string_view field, std::vector<std::string_view>& items, Cell& cell) {
  if (field.find('\x02') == std::string_view::npos) return;
  items.clear();
  for (const auto item : std::views::split(field, '\x02'))
    items.emplace_back(item.begin(), item.end());
  cell.set_texts(items);
}

class CsvReader final : public Reader {
 public:
  CsvReader(Input& input, const ReaderOptions& options)
      : text_(input, options), file_(input.path()) {
    TextOptions stated = options.text;
    read_separator_line(text_, stated);
    CsvSample sample = sample_table(text_.head(), text_.place(), stated);
    CsvHeader header = find_header(sample, options);
    syntax_ = sample.syntax;
    syntax_.keeps_empty_rows = options.for_prediction;
    required_fields_ = header.required_fields;
    info_.number_style = detect_number_style(sample, header.first_row, stated);
    add_notes(header);
    info_.columns = std::move(header.names);
    repeated_header_ = RepeatedHeader(std::move(header.fields));
    // `first_row` is the index of the first record among the sampled rows.
    const auto first_record = sample.rows.begin() + static_cast<ptrdiff_t>(header.first_row);
    if (header.first_row > 0)
      text_.skip(header.present ? first_record[-1].end : first_record->begin);
    sampled_records_.assign(std::move_iterator(first_record),
                            std::move_iterator(sample.rows.end()));
  }

  /// Empty rows and a row of totals at the end of the file are not records. Such rows at the end of
  /// a chunk therefore wait in `held_`, and start the next chunk if one follows.
  bool next(Chunk& chunk) override {
    // Where a chunk may end: after the last complete row, since a quoted field may span lines.
    const auto cut = [this](std::string_view lines) { return whole_rows(lines, syntax_); };
    while (text_.next(chunk, cut)) {
      if (held_.empty()) held_first_line_ = chunk.start.line;
      if (chunk.bytes.find_first_not_of(blanks()) == std::string::npos) {
        held_ += chunk.bytes;
        continue;
      }
      chunk.bytes.insert(0, held_);
      chunk.start.line = held_first_line_;
      const size_t size = size_without_tail(chunk);
      held_ = chunk.bytes.substr(size);
      held_first_line_ = text_.place().line - count_lines(held_);
      chunk.bytes.resize(size);
      if (size > 0) return true;
    }
    info_.totals_rows = tail_has_totals_ ? 1 : 0;
    return false;
  }

  void parse(Chunk& chunk, RecordSink& sink) const override {
    std::vector<Cell*> cells;
    cells.reserve(info_.columns.size());
    for (const std::string& column : info_.columns) cells.push_back(&sink.cell(column));
    std::vector<std::vector<std::string_view>> lists(
        syntax_.delimiter == hive_delimiter ? cells.size() : 0);

    RowSplitter rows(chunk.bytes, syntax_, chunk.start.line);
    while (rows.next()) {
      const std::span<const std::string_view> fields = rows.fields();
      const size_t count = std::min(fields.size(), cells.size());
      if (rows.status() != RowSplitter::Status::well_formed || !fits_columns(fields)) {
        // A blank line is a record only in a table of one column.
        if (!rows.is_empty()) sink.reject(rows.location(), record_error_of(rows));
      } else if (!repeated_header_.matches(rows, file_)) {
        for (size_t i = 0; i < count; ++i) cells[i]->set_text(fields[i]);
        for (size_t i = 0; i < std::min(count, lists.size()); ++i)
          set_hive_field(fields[i], lists[i], *cells[i]);
        sink.accept(rows.location());
      }
    }
  }

 private:
  /// The characters that an empty row may consist of.
  [[nodiscard]] std::string blanks() const { return std::string(" \t\r\n") + syntax_.delimiter; }

  /// The length of a chunk without its tail: the empty rows and the row of totals at its end.
  size_t size_without_tail(const Chunk& chunk) {
    const std::string_view text = chunk.bytes;
    const size_t last = text.find_last_not_of(blanks() + '"');
    const size_t line_start = text.find_last_of("\r\n", last) + 1;
    const std::string_view tail = text.substr(last == std::string_view::npos ? 0 : line_start);
    tail_has_totals_ = false;
    // Skips parsing if the last line is plainly a record. A comment line does not qualify, since a
    // row of totals may come before it.
    if (last != std::string_view::npos && count_lines(tail) == 1 && !may_be_totals_line(tail) &&
        (syntax_.comment.empty() || !trimmed(tail).starts_with(syntax_.comment))) {
      return text.size();
    }
    size_t size = 0;
    size_t size_with_totals = 0;
    for (RowSplitter rows(text, syntax_, chunk.start.line); rows.next();) {
      if (rows.is_empty()) continue;
      tail_has_totals_ =
          rows.status() == RowSplitter::Status::well_formed &&
          is_totals_row(rows.fields(), rows.location().line, sampled_records_, info_.number_style);
      size = tail_has_totals_ ? size_with_totals : rows.end();
      size_with_totals = rows.end();
    }
    return size;
  }

  /// Notes tell the user what was detected about the file.
  void add_notes(const CsvHeader& header) {
    std::vector<std::string>& notes = info_.notes;
    notes.push_back(delimiter_note(syntax_.delimiter));
    if (info_.number_style.decimal == ',') notes.emplace_back("decimal commas");
    if (syntax_.escape) notes.push_back(backticked({&*syntax_.escape, 1}) + " escapes");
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
    // An unnamed first column is a row index, and is a feature only if the job names it.
    if (header.has_unnamed_first_column) info_.unused_by_default.push_back(header.names[0]);
  }

  /// A row may have empty fields past the last column.
  [[nodiscard]] bool fits_columns(std::span<const std::string_view> fields) const {
    const size_t columns = info_.columns.size();
    if (fields.size() <= columns) return fields.size() >= required_fields_;
    return std::ranges::all_of(fields.subspan(columns), &std::string_view::empty);
  }

  [[nodiscard]] RecordError record_error_of(const RowSplitter& rows) const {
    if (rows.status() == RowSplitter::Status::too_many_fields) {
      return {.cause = fmt::format("the row has more than {} fields, which is the limit",
                                   with_commas(max_columns))};
    }
    const bool may_escape =
        !syntax_.escape && rows.location().line_text.find('\\') != std::string_view::npos;
    const std::string escape_hint =
        R"(if a backslash escapes what follows it, set `data.escape` to '\')";
    if (rows.status() != RowSplitter::Status::well_formed) {
      return {
          .cause = "a quote is not closed where its field ends",
          .hint =
              may_escape
                  ? escape_hint
                  : R"(a quote inside quotes is written twice; if quotes are plain text, set `data.quote` to "")"};
    }
    const bool too_many = rows.fields().size() > info_.columns.size();
    RecordError error{
        .cause = fmt::format("the row has {}, and the table has {}",
                             counted(std::ssize(rows.fields()), "field"),
                             counted(std::ssize(info_.columns), "column")),
        .hint = too_many ? "put quotes around a field that holds the delimiter, or set "
                           "`data.delimiter`"
                         : "add the missing fields, or set `data.delimiter`, `data.skip_rows` "
                           "or `data.comment`"};
    if (may_escape) error.hint = escape_hint;
    return error;
  }

  TextInput text_;
  std::string file_;
  CsvSyntax syntax_;
  size_t required_fields_ = 0;  // Columns past this count are unnamed and optional.
  RepeatedHeader repeated_header_;
  /// The file's first records, for recognising a row of totals. `location.line_text` dangles.
  std::vector<SampleRow> sampled_records_;
  std::string held_;
  int64_t held_first_line_ = 0;
  bool tail_has_totals_ = false;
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
