// Detects a CSV file's delimiter, quoting and decimal mark from a sample: its first rows, whose
// text is `head`. A width is a number of fields.
#include "core/formats/csv_sample.h"

#include <algorithm>
#include <map>
#include <optional>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/formats/amounts.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

/// An earlier delimiter wins a tie. Comma and space come last, since they are common inside text.
constexpr std::string_view candidate_delimiters = "\x01\t;|, ";
/// Many programs that write these delimiters never quote a field.
constexpr std::string_view unquoted_delimiters = "\x01\t|";
constexpr size_t max_sample_rows = 2000;
constexpr size_t max_fit_score_fields = 2000;
constexpr size_t max_sample_fields = 1'000'000;

bool may_be_comment(const SampleRow& row) { return row.location.line_text.starts_with('#'); }

size_t most_common_width(const std::vector<SampleRow>& rows) {
  const bool all_comments = std::ranges::all_of(rows, may_be_comment);
  std::map<size_t, size_t> votes;
  for (const SampleRow& row : rows) {
    if (!row.fields.empty() && (all_comments || !may_be_comment(row))) ++votes[row.fields.size()];
  }
  size_t width = 0;
  size_t most_votes = 0;
  for (const auto& [candidate, rows_with_it] : votes) {
    if (rows_with_it >= most_votes) width = candidate;
    most_votes = std::max(most_votes, rows_with_it);
  }
  return width;
}

CsvSample split_sample(std::string_view head, const Place& place, CsvSyntax syntax) {
  CsvSample sample{.file = place.file, .syntax = syntax};
  RowSplitter rows(head, std::move(syntax), place.line);
  size_t fields = 0;
  while (sample.rows.size() < max_sample_rows && fields < max_sample_fields && rows.next()) {
    SampleRow& row = sample.rows.emplace_back(
        SampleRow{.location = rows.location(), .begin = rows.begin(), .end = rows.end()});
    if (rows.status() == RowSplitter::Status::too_many_fields && sample.rows.size() == 1) {
      refuse_file({.file = place.file, .line = row.location.line},
                  fmt::format("the table has more than {} columns, which is the limit",
                              with_commas(max_columns)),
                  "wide and sparse data fits the libsvm format");
    }
    if (rows.status() != RowSplitter::Status::well_formed) continue;
    row.fields.assign(rows.fields().begin(), rows.fields().end());
    fields += row.fields.size();
  }
  sample.width = most_common_width(sample.rows);
  return sample;
}

/// Counts the rows whose width is not the most common one.
size_t uneven_rows(const CsvSample& sample) {
  return std::ranges::count_if(
      sample.rows, [&](const SampleRow& row) { return row.fields.size() != sample.width; });
}

/// Whether some row has the table's width only because of its quotes.
bool relies_on_quotes(const CsvSample& sample) {
  return std::ranges::any_of(sample.rows, [&](const SampleRow& row) {
    const size_t delimiters = std::ranges::count(row.location.line_text, sample.syntax.delimiter);
    return row.fields.size() == sample.width && delimiters + 1 != sample.width;
  });
}

/// Splits `head` by `syntax`. With one of the `unquoted_delimiters`, a quote mark may be plain
/// text, unless the job sets `data.quote` or the rows rely on quotes.
CsvSample split_with_fitting_quotes(std::string_view head, const Place& place, CsvSyntax syntax,
                                    const TextOptions& options) {
  CsvSample sample = split_sample(head, place, syntax);
  if (options.quote || unquoted_delimiters.find(syntax.delimiter) == std::string_view::npos ||
      sample.width < 2 ||
      (!syntax.escape && uneven_rows(sample) == 0 && relies_on_quotes(sample))) {
    return sample;
  }
  // Makes quotes plain text where they would break a row that otherwise has this width.
  syntax.unquoted_width = sample.syntax.unquoted_width = sample.width;
  return head.find('"') == std::string_view::npos ? sample : split_sample(head, place, syntax);
}

/// Splits `head` by `delimiter`. Unless the job sets `data.escape`, a backslash counts as an escape
/// only if that leaves fewer rows of the wrong width.
CsvSample split_with_fitting_syntax(std::string_view head, const Place& place, char delimiter,
                                    const TextOptions& options) {
  const auto first_char = [](const std::string& stated) {
    return stated.empty() ? std::nullopt : std::optional(stated[0]);
  };
  CsvSyntax syntax{.delimiter = delimiter,
                   .comment = options.comment.value_or(""),
                   .quote = first_char(options.quote.value_or("\"")),
                   .escape = first_char(options.escape.value_or(""))};
  // An escape equal to the quote is Spark's way to ask for the doubled quotes of RFC 4180.
  if (syntax.escape == syntax.quote) syntax.escape.reset();
  CsvSample best = split_with_fitting_quotes(head, place, syntax, options);
  if (options.escape || head.find('\\') == std::string_view::npos) return best;
  syntax.escape = '\\';
  for (const bool only_in_quotes : {true, false}) {
    syntax.escapes_only_in_quotes = only_in_quotes;
    CsvSample escaped = split_with_fitting_quotes(head, place, syntax, options);
    if (escaped.width > 1 && (escaped.width == best.width || uneven_rows(escaped) == 0) &&
        uneven_rows(escaped) < uneven_rows(best)) {
      best = std::move(escaped);
    }
  }
  return best;
}

/// Whether a field looks like several fields with another delimiter between them.
bool looks_unsplit(std::string_view field, bool was_quoted) {
  if (was_quoted || looks_like_number(field)) return false;
  if (field.find_first_of("\t;|,") != std::string_view::npos) return true;
  const size_t space = field.find(' ');
  return space != std::string_view::npos && looks_like_number(field.substr(0, space)) &&
         looks_like_number(field.substr(field.rfind(' ') + 1));
}

/// Scores a delimiter from 0 to 1: high when the rows are equally wide and no field looks unsplit.
double delimiter_fit(const CsvSample& sample) {
  if (sample.width < 2) return 0;
  double rows = 0;
  double even_rows = 0;
  size_t fields = 0;
  double unsplit_fields = 0;
  for (const SampleRow& row : sample.rows) {
    const bool even = row.fields.size() == sample.width;
    rows += even || !may_be_comment(row) ? 1 : 0;
    even_rows += even ? 1 : 0;
    if (!even || fields > max_fit_score_fields) continue;
    const bool has_quotes = row.location.line_text.find('"') != std::string_view::npos;
    for (const std::string& field : row.fields) {
      if (++fields > max_fit_score_fields) break;
      const bool quoted =
          has_quotes && row.location.line_text.find('"' + field) != std::string::npos;
      unsplit_fields += looks_unsplit(field, quoted) ? 1 : 0;
    }
  }
  const double fit = even_rows / rows * (1 - (unsplit_fields / static_cast<double>(2 * fields)));
  // One column of sentences also splits at spaces, but unevenly.
  if (sample.syntax.delimiter == ' ') return even_rows < 0.6 * rows ? 0 : 0.9 * fit;
  return fit;
}

/// Always false if the delimiter is a space: a title line above the table may have as many words as
/// a row has fields.
bool splits_all_rows_alike(const CsvSample& sample) {
  return sample.syntax.delimiter != ' ' && sample.width > 1 && uneven_rows(sample) == 0;
}

bool leaves_first_row_unsplit(const CsvSample& sample) {
  return !sample.rows.empty() && sample.rows.front().fields.size() < 2;
}

/// The first field that writes a number in a given style, and its row, for error messages.
struct ExampleField {
  const SampleRow* row = nullptr;
  std::string_view field;

  void keep_first(const SampleRow& in, std::string_view text) {
    if (row == nullptr) *this = {.row = &in, .field = text};
  }
  explicit operator bool() const { return row != nullptr; }
};

struct DecimalEvidence {
  ExampleField point;            // 1.5
  ExampleField comma;            // 1,5
  ExampleField ambiguous_point;  // 1.500: the point may be a decimal mark or group thousands.
  ExampleField ambiguous_comma;  // 1,500: the comma may be a decimal mark or group thousands.

  void add(const SampleRow& row, std::string_view field) {
    if (field.find_first_of(".,") == std::string_view::npos) return;
    const bool by_point =
        parse_number(field, {.decimal = '.', .allows_thousands_marks = true}).has_value();
    const bool by_comma =
        parse_number(field, {.decimal = ',', .allows_thousands_marks = true}).has_value();
    if (!by_point && !by_comma) {
      add_amount(row, field);
    } else if (by_point && by_comma) {
      (field.find(',') == std::string_view::npos ? ambiguous_point : ambiguous_comma)
          .keep_first(row, field);
    } else {
      (by_point ? point : comma).keep_first(row, field);
    }
  }

  /// A number with a unit counts only if its digits are unambiguous: `1.941,17 €`, not `$1,200`.
  void add_amount(const SampleRow& row, std::string_view field) {
    if (!parse_amount(field, {}).value_or(Amount{}).has_unit) return;
    const size_t first = field.find_first_of("0123456789");
    const std::string_view digits =
        field.substr(first, field.find_last_of("0123456789") + 1 - first);
    const bool by_point =
        parse_number(digits, {.decimal = '.', .allows_thousands_marks = true}).has_value();
    const bool by_comma =
        parse_number(digits, {.decimal = ',', .allows_thousands_marks = true}).has_value();
    if (by_point != by_comma) (by_point ? point : comma).keep_first(row, field);
  }
};

[[noreturn]] void refuse_decimal(const CsvSample& sample, const ExampleField& example,
                                 const std::string& message) {
  refuse_file(sample.place_of(*example.row), message,
              R"(say which mark comes before the fraction: set `data.decimal` to "," or ".")");
}

}  // namespace

size_t SampleRow::non_empty_fields() const {
  return fields.size() - std::ranges::count_if(fields, &std::string::empty);
}

bool looks_like_number(std::string_view field) {
  field = trimmed(field);
  return parse_number(field, {.decimal = '.', .allows_thousands_marks = true}) ||
         parse_number(field, {.decimal = ',', .allows_thousands_marks = true});
}

CsvSample sample_table(std::string_view head, const Place& place, const TextOptions& options) {
  const auto split_by = [&](char delimiter) {
    return split_with_fitting_syntax(head, place, delimiter, options);
  };
  if (!options.delimiter.empty()) return split_by(options.delimiter[0]);
  std::vector<CsvSample> samples;
  for (const char delimiter : candidate_delimiters) {
    if (head.find(delimiter) == std::string_view::npos) continue;
    CsvSample sample = split_by(delimiter);
    // Apache Hive's delimiter, \x01, wins if it fits, since its fields may hold any other one.
    if (delimiter == hive_delimiter && delimiter_fit(sample) > 0.5) return sample;
    samples.push_back(std::move(sample));
  }
  // The `|` in a column of lists such as `3|1|2` splits the records evenly too, but not the header.
  if (std::ranges::any_of(samples, splits_all_rows_alike))
    std::erase_if(samples, leaves_first_row_unsplit);
  std::optional<CsvSample> best;
  double best_fit = 0;
  for (CsvSample& sample : samples) {
    const double fit = delimiter_fit(sample);
    if (fit <= best_fit) continue;
    best_fit = fit;
    best = std::move(sample);
  }
  return best ? std::move(*best) : split_by(',');
}

NumberStyle detect_number_style(const CsvSample& sample, size_t first_row,
                                const TextOptions& options) {
  if (!options.decimal.empty())
    return {.decimal = options.decimal[0], .allows_thousands_marks = true};
  DecimalEvidence seen;
  for (const SampleRow& row : std::span(sample.rows).subspan(first_row)) {
    if (row.fields.size() != sample.width) continue;
    for (const std::string& field : row.fields) seen.add(row, trimmed(field));
  }
  // In a comma-delimited file that also has 1.5, "1,5" is more likely a list than a number.
  if (seen.point && seen.comma && sample.syntax.delimiter != ',') {
    refuse_decimal(sample, seen.comma,
                   fmt::format("{} has a decimal comma, and {} on line {} has a decimal point",
                               backticked(seen.comma.field), backticked(seen.point.field),
                               seen.point.row->location.line));
  }
  if (seen.point) return {.decimal = '.', .allows_thousands_marks = true};
  if (seen.comma && (!seen.ambiguous_point || sample.syntax.delimiter != ',')) {
    return {.decimal = ',', .allows_thousands_marks = true};
  }
  if (seen.ambiguous_comma) {
    refuse_decimal(sample, seen.ambiguous_comma,
                   fmt::format("the comma in {} may be a decimal mark or may group thousands",
                               backticked(seen.ambiguous_comma.field)));
  }
  return {};
}

}  // namespace edl
