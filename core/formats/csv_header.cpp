// Finds where the table in a CSV file starts, below any title rows, and whether its first row names
// the columns. A CsvSample holds the file's first rows, and its `width` is their most common field
// count. `options.training_header` holds the column names of the first training file.
#include <algorithm>
#include <optional>
#include <set>

#include "core/formats/column_names.h"
#include "core/formats/csv_sample.h"

namespace edl {
namespace {

constexpr size_t max_title_rows = 50;

/// The column names that the job or the training data give. A row that has them is the header.
class KnownNames {
 public:
  explicit KnownNames(const ReaderOptions& options) {
    for (const std::string& name :
         options.columns.empty() ? options.training_header : options.columns) {
      keys_.insert(normalized_column_name(name));
    }
    knows_all_ = !keys_.empty();
    if (!knows_all_ && !options.label.empty()) keys_.insert(options.label);
  }

  /// Whether `row` has the label's name or, if all names are known, about half of them or more.
  [[nodiscard]] bool are_in(const SampleRow& row) const {
    const size_t found = std::ranges::count_if(row.fields, [&](const std::string& field) {
      return keys_.contains(normalized_column_name(field));
    });
    return found > 0 &&
           (!knows_all_ || 2 * found >= std::min(row.non_empty_fields(), keys_.size()));
  }

  [[nodiscard]] bool include_all(const std::vector<std::string>& names) const {
    return std::ranges::all_of(names, [&](const std::string& name) {
      return keys_.contains(normalized_column_name(name));
    });
  }

 private:
  std::set<std::string> keys_;
  bool knows_all_ = false;  // Whether `keys_` names every column, and not just the label.
};

/// NumPy writes its header as a comment. Uncomments the last leading comment if it has known names.
void uncomment_header(CsvSample& sample, const KnownNames& known) {
  const auto first_uncommented = std::ranges::find_if(
      sample.rows, [](const SampleRow& row) { return !row.location.line_text.starts_with('#'); });
  if (first_uncommented == sample.rows.begin() || first_uncommented == sample.rows.end()) return;
  SampleRow row = first_uncommented[-1];
  if (row.fields.empty() || known.are_in(*first_uncommented)) return;
  if (row.fields[0] == "#" && row.fields.size() > sample.width)
    row.fields.erase(row.fields.begin());
  if (row.fields[0].starts_with("# ")) row.fields[0] = row.fields[0].substr(2);
  if (row.fields.size() != sample.width || !known.are_in(row)) return;
  row.location.line_text.remove_prefix(1);
  first_uncommented[-1] = std::move(row);
}

/// Lines that start with `#` are comments, unless one of them is a record, as `#N/A,1,2` is.
void detect_comments(CsvSample& sample, const KnownNames& known) {
  uncomment_header(sample, known);
  const auto starts_with_hash = [](const SampleRow& row) {
    return row.location.line_text.starts_with('#');
  };
  const auto is_record = [&](const SampleRow& row) {
    const std::string_view line = row.location.line_text;
    return starts_with_hash(row) && row.fields.size() == sample.width && !line.starts_with("# ") &&
           !line.starts_with("##");
  };
  if (std::ranges::any_of(sample.rows, is_record)) return;
  if (std::erase_if(sample.rows, starts_with_hash) > 0) sample.syntax.comment.push_back('#');
}

bool is_year(std::string_view field) {
  const uint64_t number = parse_index(field).value_or(0);  // Parses a non-negative integer.
  return field.size() == 4 && number >= 1700 && number <= 2200;
}

/// Whether the numbers in a row are years that name their columns, as in `country,2019,2020`.
bool has_years_as_names(const CsvSample& sample, size_t top) {
  const std::vector<std::string>& first = sample.rows[top].fields;
  std::vector<int64_t> years;
  int years_minus_others = 0;  // Among the numbers below the row.
  bool has_fractions = false;
  for (size_t column = 0; column < first.size(); ++column) {
    if (!looks_like_number(first[column])) continue;
    if (!is_year(first[column])) return false;
    years.push_back(static_cast<int64_t>(*parse_index(first[column])));
    for (const SampleRow& row : std::span(sample.rows).subspan(top + 1)) {
      if (row.fields.size() != first.size() || !looks_like_number(row.fields[column])) continue;
      years_minus_others += is_year(row.fields[column]) ? 1 : -1;
      has_fractions |= !parse_index(row.fields[column]);
    }
  }
  if (years.size() < 2) return years_minus_others < 0 && has_fractions && first.size() > 1;
  const bool rise = std::ranges::adjacent_find(years, std::greater_equal()) == years.end();
  const bool fall = std::ranges::adjacent_find(years, std::less_equal()) == years.end();
  return (rise || fall) && years_minus_others < 0;
}

/// How a row compares with the columns below it.
struct Contrast {
  int words_over_numbers = 0;    // The row's words that stand above a mostly numeric column.
  int numbers = 0;               // The row's numbers, whatever their columns hold.
  bool recurs = false;           // Whether a word of the row appears again in its column.
  bool counts_up = true;         // Whether the row is 0, 1, 2, ...
  bool fractions_below = false;  // Whether some number below the row is fractional or negative.
};

Contrast contrast_with_body(const CsvSample& sample, size_t top) {
  const MissingValues missing;
  const std::vector<std::string>& first = sample.rows[top].fields;
  // R writes no header field above a first column of row names.
  const size_t shift = first.size() + 1 == sample.width ? 1 : 0;
  const bool has_years = has_years_as_names(sample, top);
  Contrast contrast;
  for (size_t column = 0; column < first.size(); ++column) {
    const std::string& name = first[column];
    contrast.counts_up &= name == std::to_string(column);
    if (missing.is_missing_in_number_column(name)) continue;
    const bool is_word = has_years || !looks_like_number(name);
    int numbers_minus_words = 0;  // In the column below.
    for (const SampleRow& row : std::span(sample.rows).subspan(top + 1)) {
      if (row.fields.size() != sample.width || column + shift >= sample.width) continue;
      const std::string& field = row.fields[column + shift];
      if (missing.is_missing_in_number_column(field)) continue;
      const bool is_number = looks_like_number(field);
      numbers_minus_words += is_number ? 1 : -1;
      contrast.recurs |= is_word && field == name && !is_year(name) &&
                         !std::ranges::is_permutation(row.fields, first);
      contrast.fractions_below |= is_number && !parse_index(field);
    }
    if (numbers_minus_words > 0 || !is_word) {
      ++(is_word ? contrast.words_over_numbers : contrast.numbers);
    }
  }
  return contrast;
}

bool looks_like_header(const CsvSample& sample, size_t top) {
  const Contrast contrast = contrast_with_body(sample, top);
  if (contrast.words_over_numbers > contrast.numbers) return true;
  if (contrast.recurs) return false;
  if (contrast.numbers == 0) return true;
  // pandas names the columns of an array 0, 1, 2.
  if (contrast.words_over_numbers == 0) {
    return contrast.counts_up && sample.width > 2 && contrast.fractions_below;
  }
  refuse_file(sample.place_of(sample.rows[top]),
              "this row may be a header or a record: it has both words and numbers above columns "
              "of numbers",
              "set `data.header` to true or false");
}

/// The first row of the table, and whether it is a header.
std::pair<size_t, bool> find_top(const CsvSample& sample, const ReaderOptions& options,
                                 const KnownNames& known) {
  const std::vector<SampleRow>& rows = sample.rows;
  const std::optional<bool> has_header = options.text.header;  // Unset unless the job says.
  const size_t candidates = options.text.skip_rows ? 1 : std::min(rows.size(), max_title_rows);
  size_t fullest = 0;  // The most non-empty fields in any row of the table's width.
  for (const SampleRow& row : rows) {
    if (row.fields.size() == sample.width) fullest = std::max(fullest, row.non_empty_fields());
  }
  const auto is_narrow = [&](const SampleRow& row) {
    return row.fields.size() < sample.width && 2 * row.fields.size() <= sample.width;
  };
  const auto is_title = [&](const SampleRow& row) {
    return (is_narrow(row) || 2 * row.non_empty_fields() <= fullest) &&
           (row.fields.empty() || !looks_like_number(row.fields[0]));
  };
  size_t top = 0;
  while (top + 1 < candidates && is_title(rows[top])) ++top;
  for (size_t named = top; named < candidates && has_header != false; ++named) {
    if (is_title(rows[named]) || !known.are_in(rows[named])) continue;
    // A row with a known name is a record if that name recurs below, or has numbers beside it.
    const Contrast contrast = contrast_with_body(sample, named);
    if (contrast.recurs || (named > top && contrast.numbers > 0)) break;
    return {named, true};
  }
  if (has_header ? *has_header : looks_like_header(sample, top)) return {top, true};
  // In a table with no header, a row that has every field is a record, however empty it is.
  size_t first = 0;
  while (first < top && is_narrow(rows[first]) && !rows[first].fields.empty()) ++first;
  return {first, false};
}

bool last_column_is_empty(const CsvSample& sample, size_t first_row) {
  return std::ranges::all_of(std::span(sample.rows).subspan(first_row), [&](const SampleRow& row) {
    return row.fields.size() != sample.width || row.fields.back().empty();
  });
}

/// Whether the first column could hold row names, for which R writes no field in the header.
bool has_row_names(const CsvSample& sample, size_t first_row) {
  std::set<std::string_view> names;
  for (const SampleRow& row : std::span(sample.rows).subspan(first_row)) {
    if (row.fields.size() == sample.width && !names.insert(row.fields[0]).second) return false;
  }
  return names.size() > 1 && !last_column_is_empty(sample, first_row);
}

void read_names(const CsvSample& sample, const ReaderOptions& options, CsvHeader& header) {
  const SampleRow& row = sample.rows[header.first_row - 1];
  // A row whose quotes are broken has no fields.
  if (row.fields.empty()) {
    refuse_file(sample.place_of(row), "a quote in the header is not closed where its field ends",
                "a quote inside quotes is written twice");
  }
  std::vector<std::string>& names = header.names;
  if (row.fields.size() + 1 == sample.width && has_row_names(sample, header.first_row)) {
    names.emplace_back();
  }
  for (const std::string& field : row.fields) names.emplace_back(trimmed(field));
  // pandas calls a first column without a name `Unnamed: 0`.
  header.has_unnamed_first_column =
      names[0].empty() || normalized_column_name(names[0]) == "unnamed:_0";
  for (size_t i = 0; i < names.size(); ++i) {
    // A record may lack the fields after the last named column.
    if (!names[i].empty()) header.required_fields = i + 1;
    if (names[i].empty()) names[i] = positional_name(i);
  }
  make_names_distinct(names, options.training_header);
  header.fields = row.fields;
}

}  // namespace

CsvHeader find_header(CsvSample& sample, const ReaderOptions& options) {
  const KnownNames known(options);
  if (!options.text.comment) detect_comments(sample, known);
  if (sample.rows.empty()) return {};

  const auto [top, has_header] = find_top(sample, options, known);
  CsvHeader header{
      .first_row = top + (has_header ? 1 : 0), .title_rows = top, .present = has_header};
  if (has_header) read_names(sample, options, header);
  if (has_header && (options.columns.empty() || known.include_all(header.names))) return header;

  size_t width = has_header ? header.names.size() : sample.width;
  const size_t name_count =
      (options.columns.empty() ? options.training_header : options.columns).size();
  if (width == name_count + 1 && last_column_is_empty(sample, header.first_row)) --width;
  header.names = names_for_columns(width, options, sample.place_of(sample.rows[top]));
  header.has_unnamed_first_column = false;
  header.required_fields = width;
  return header;
}

}  // namespace edl
