// Splits CSV text into rows and fields. "Padding" is the spaces, tabs and NULs around a field. A
// row is "open" if it may be incomplete, so that more text could change how it is read. The
// delimiter ' ' stands for any run of spaces and tabs.
#include "core/formats/csv_rows.h"

#include <algorithm>
#include <bit>
#include <utility>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "core/schema/limits.h"

namespace edl {
namespace {

struct ClosingQuote {
  size_t position = std::string_view::npos;
  bool is_plain = false;  // Whether the field surely has nothing to unescape.
};

/// Finds the quote that ends a field. `text` starts just after the opening quote.
ClosingQuote closing_quote(std::string_view text, const CsvSyntax& syntax) {
  const char quote = *syntax.quote;
  bool is_plain = !syntax.escape;
  for (size_t at = text.find(quote); at != std::string_view::npos; at = text.find(quote, at + 1)) {
    size_t escapes = 0;
    while (syntax.escape && escapes < at && text[at - escapes - 1] == *syntax.escape) ++escapes;
    if (escapes % 2 == 1) continue;
    ++at;
    if (at == text.size() || text[at] != quote) return {.position = at - 1, .is_plain = is_plain};
    is_plain = false;
  }
  return {};
}

constexpr size_t positions_per_group = 8;

struct Delimiters {
  size_t count = 0;
  bool has_padding = false;  // Whether the line has padding that is not a delimiter.
};

/// Writes the positions of a line's delimiters. A branch for each match would often be
/// mispredicted, so there is none. Positions are written in whole groups, so `positions` needs
/// room for `line.size() + positions_per_group` of them.
Delimiters find_delimiters(std::string_view line, char delimiter, uint32_t* positions) {
  size_t count = 0;
  uint32_t padding = 0;
  size_t at = 0;
#ifdef __AVX2__
  constexpr size_t lanes = sizeof(__m256i);
  for (; at < line.size() && line.size() >= lanes; at += lanes) {
    // The last block overlaps the one before.
    const size_t start = std::min(at, line.size() - lanes);
    const __m256i block = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(line.data() + start));
    const auto mask_of = [&](char byte) -> uint32_t {
      return _mm256_movemask_epi8(_mm256_cmpeq_epi8(block, _mm256_set1_epi8(byte)));
    };
    padding |= (mask_of(' ') | mask_of('\t') | mask_of('\0')) & ~mask_of(delimiter);
    uint32_t found = mask_of(delimiter) >> (at - start);
    const size_t end = count + std::popcount(found);
    for (; count < end; count += positions_per_group) {
#pragma GCC unroll 8
      for (size_t i = 0; i < positions_per_group; ++i) {
        positions[count + i] = at + std::countr_zero(found);
        found &= found - 1;
      }
    }
    count = end;
  }
#endif
  for (; at < line.size(); ++at) {
    positions[count] = at;
    count += line[at] == delimiter ? 1 : 0;
    padding |= line[at] != delimiter && is_padding(line[at]) ? 1 : 0;
  }
  return {.count = count, .has_padding = padding != 0};
}

}  // namespace

RowSplitter::RowSplitter(std::string_view text, CsvSyntax syntax, int64_t first_line)
    : text_(text),
      syntax_(std::move(syntax)),
      lines_(text, first_line),
      quotes_(syntax_.quote ? text : "", syntax_.quote.value_or('\0')),
      escapes_(syntax_.escape ? text : "", syntax_.escape.value_or('\0')) {}

bool RowSplitter::next() {
  while (!lines_.done()) {
    location_ = lines_.next();
    const std::string_view line = location_.line_text;
    if (!syntax_.comment.empty() && trimmed(line).starts_with(syntax_.comment)) continue;
    status_ = Status::well_formed;
    is_open_ = false;
    const size_t line_end = begin() + line.size();  // `begin()` is the row's offset in `text_`.
    const bool has_quotes = syntax_.quote && quotes_.find_from(begin()) < line_end;
    if (has_quotes && syntax_.unquoted_width > 0) {  // The file may have been written unquoted.
      split_with_doubtful_quotes(line);
    } else if (has_quotes || (syntax_.escape && escapes_.find_from(begin()) < line_end) ||
               syntax_.delimiter == ' ') {
      split_slowly(line, syntax_.quote);
    } else {
      split_unquoted(line);
    }
    if (syntax_.keeps_empty_rows || is_open_ || !is_empty()) return true;
  }
  return false;
}

bool RowSplitter::is_empty() const {
  return status_ == Status::well_formed && std::ranges::all_of(fields_, &std::string_view::empty);
}

void RowSplitter::split_unquoted(std::string_view line) {
  field_ends_.resize(std::max(field_ends_.size(), line.size() + positions_per_group));
  uint32_t* ends = field_ends_.data();
  auto [count, has_padding] = find_delimiters(line, syntax_.delimiter, ends);
  ends[count++] = line.size();
  if (count > max_columns) {
    status_ = Status::too_many_fields;
    return;
  }
  fields_.resize(count);
  std::string_view* const fields = fields_.data();
  for (size_t i = 0, start = 0; i < count; start = ends[i++] + 1)
    fields[i] = {line.data() + start, ends[i] - start};
  // Trimming is skipped where possible, since it has an unpredictable branch for each field.
  if (has_padding) std::ranges::transform(fields_, fields, trimmed);
}

void RowSplitter::split_slowly(std::string_view line, std::optional<char> quote) {
  status_ = Status::well_formed;
  fields_.clear();
  unescaped_.clear();
  for (std::string_view rest = line;; rest.remove_prefix(1)) {
    rest = without_padding(rest);
    if (rest.empty() && syntax_.delimiter == ' ') return;
    if (quote && rest.starts_with(*quote)) {
      take_quoted_field(rest);
    } else if (syntax_.escape && !syntax_.escapes_only_in_quotes) {
      take_escaped_field(rest);
    } else {
      take_bare_field(rest);
    }
    if (fields_.size() > max_columns) status_ = Status::too_many_fields;
    if (rest.empty() || status_ != Status::well_formed) return;
  }
}

// Splits a line of a file that may have been written without quoting, and has `unquoted_width`
// columns. If the line has that many fields, its quotes are plain text when honouring them would
// give a malformed row or join the line to a next line that also has that many fields.
void RowSplitter::split_with_doubtful_quotes(std::string_view line) {
  const size_t width = syntax_.unquoted_width;
  const auto has_width = [&](std::string_view text) {
    return std::cmp_equal(std::ranges::count(text, syntax_.delimiter) + 1, width);
  };
  const LineCursor after_line = lines_;
  split_slowly(line, syntax_.quote);
  const bool fits = status_ == Status::well_formed && fields_.size() == width;
  if ((fits && lines_.position() == after_line.position()) || !has_width(line)) return;
  const bool next_is_row = !after_line.done() && has_width(LineCursor(after_line).next().line_text);
  if (fits && !next_is_row) return;
  is_open_ &= !next_is_row;
  lines_ = after_line;
  split_slowly(line, std::nullopt);
}

void RowSplitter::take_bare_field(std::string_view& rest) {
  size_t size = 0;
  while (size < rest.size() && !separates(rest[size])) ++size;
  fields_.push_back(trimmed(rest.substr(0, size)));
  rest.remove_prefix(size);
}

void RowSplitter::take_escaped_field(std::string_view& rest) {
  const char* start = rest.data();
  while (!rest.empty() && !separates(rest[0])) {
    if (rest[0] != syntax_.escape) {
      rest.remove_prefix(1);
    } else if (rest.size() > 1) {
      rest.remove_prefix(2);
    } else if (lines_.done()) {
      is_open_ = true;
      rest.remove_prefix(1);
    } else {
      rest = lines_.next().line_text;  // The line break is escaped.
    }
  }
  fields_.push_back(trimmed(unescaped({start, rest.begin()}, /*was_quoted=*/false)));
}

void RowSplitter::take_quoted_field(std::string_view& rest) {
  const size_t start = rest.data() + 1 - text_.data();
  const auto [size, is_plain] = closing_quote(text_.substr(start), syntax_);
  if (size == std::string_view::npos) {
    status_ = Status::unclosed_quote;
    is_open_ = true;
    return;
  }
  std::string_view after = text_.substr(start + size + 1);
  if (syntax_.delimiter != ' ') after = without_padding(after);
  if (!after.empty() && !separates(after[0]) && after[0] != '\n' && after[0] != '\r') {
    status_ = Status::text_after_quote;
    return;
  }
  const std::string_view field = text_.substr(start, size);
  fields_.push_back(is_plain ? field : unescaped(field, /*was_quoted=*/true));
  while (lines_.position() <= start + size) rest = lines_.next().line_text;
  rest.remove_prefix(after.data() - rest.data());
}

std::string_view RowSplitter::unescaped(std::string_view field, bool was_quoted) {
  const auto needs_escape = [&](char letter) {
    return letter == syntax_.quote || letter == syntax_.escape || separates(letter) ||
           letter == '\n' || letter == '\r';
  };
  std::string& plain = unescaped_.emplace_back();
  for (size_t i = 0; i < field.size(); ++i) {
    const bool is_doubled = was_quoted && field[i] == syntax_.quote;
    if (i + 1 < field.size() &&
        (is_doubled || (field[i] == syntax_.escape && needs_escape(field[i + 1])))) {
      ++i;
    }
    plain += field[i];
  }
  return plain;
}

bool RowSplitter::separates(char letter) const {
  return letter == syntax_.delimiter || (letter == '\t' && syntax_.delimiter == ' ');
}

std::string_view RowSplitter::without_padding(std::string_view text) const {
  // A tab delimiter is kept. If the delimiter is ' ', all padding is stripped, so `kept` is then an
  // arbitrary character that is not padding.
  const char kept = syntax_.delimiter == ' ' ? '"' : syntax_.delimiter;
  while (!text.empty() && is_padding(text[0]) && text[0] != kept) text.remove_prefix(1);
  return text;
}

// The length of the longest prefix of `lines` that holds no open row.
size_t whole_rows(std::string_view lines, const CsvSyntax& syntax) {
  const auto has = [&](std::optional<char> letter) {
    return letter && lines.find(*letter) != std::string_view::npos;
  };
  if (!has(syntax.quote) && !has(syntax.escape)) return lines.size();
  RowSplitter rows(lines, syntax);
  while (rows.next()) {
    if (rows.is_open()) return rows.begin();
  }
  return lines.size();
}

}  // namespace edl
