#include "core/formats/csv_rows.h"

#include <algorithm>
#include <bit>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "core/schema/limits.h"

namespace edl {
namespace {

/// The position of the quote that ends a field, given the text after the one that opens it.
size_t closing_quote(std::string_view text) {
  size_t at = text.find('"');
  while (at != std::string_view::npos && text.substr(at, 2) == "\"\"") at = text.find('"', at + 2);
  return at;
}

std::string with_single_quotes(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); i += text[i] == '"' ? 2 : 1) plain += text[i];
  return plain;
}

/// Writes the positions of `byte` and returns their count. A branch for each match would often be
/// mispredicted, so there is none. `positions` has room for one more than the text's size.
size_t find_all(std::string_view text, char byte, uint32_t* positions) {
  size_t count = 0;
  size_t at = 0;
#ifdef __AVX2__
  for (; at + sizeof(__m256i) <= text.size(); at += sizeof(__m256i)) {
    const __m256i block = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(text.data() + at));
    uint32_t found = _mm256_movemask_epi8(_mm256_cmpeq_epi8(block, _mm256_set1_epi8(byte)));
    const size_t end = count + std::popcount(found);
    while (count < end) {
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i, found &= found - 1)
        positions[count++] = at + std::countr_zero(found);
    }
    count = end;
  }
#endif
  for (; at < text.size(); ++at) {
    positions[count] = at;
    count += text[at] == byte ? 1 : 0;
  }
  return count;
}

}  // namespace

RowSplitter::RowSplitter(std::string_view text, CsvSyntax syntax, int64_t first_line)
    : text_(text), syntax_(std::move(syntax)), lines_(text, first_line), quotes_(text, '"') {}

bool RowSplitter::next() {
  while (!lines_.done()) {
    location_ = lines_.next();
    const std::string_view line = location_.source;
    if (line.empty()) continue;
    if (!syntax_.comment.empty() && trimmed(line).starts_with(syntax_.comment)) continue;
    status_ = Status::whole;
    fields_.clear();
    if (syntax_.delimiter != ' ' && quotes_.from(begin()) >= begin() + line.size()) {
      split_plain(line);
    } else {
      split_quoted(line);
    }
    if (status_ != Status::whole || !std::ranges::all_of(fields_, &std::string_view::empty)) {
      return true;
    }
  }
  return false;
}

void RowSplitter::split_plain(std::string_view line) {
  if (field_ends_.size() <= line.size()) field_ends_.resize(line.size() + 1);
  uint32_t* ends = field_ends_.data();
  size_t count = find_all(line, syntax_.delimiter, ends);
  ends[count++] = line.size();
  if (count > max_columns) {
    status_ = Status::too_many_fields;
    return;
  }
  fields_.resize(count);
  for (size_t i = 0, start = 0; i < count; start = ends[i++] + 1) {
    fields_[i] = trimmed({line.data() + start, ends[i] - start});
  }
}

void RowSplitter::split_quoted(std::string_view line) {
  unescaped_.clear();
  for (std::string_view rest = line;; rest.remove_prefix(1)) {
    rest = without_padding(rest);
    if (rest.empty() && syntax_.delimiter == ' ') return;
    if (rest.starts_with('"')) {
      take_quoted_field(rest);
    } else {
      take_bare_field(rest);
    }
    if (fields_.size() > max_columns) status_ = Status::too_many_fields;
    if (rest.empty() || status_ != Status::whole) return;
  }
}

void RowSplitter::take_bare_field(std::string_view& rest) {
  size_t size = 0;
  while (size < rest.size() && !separates(rest[size])) ++size;
  fields_.push_back(trimmed(rest.substr(0, size)));
  rest.remove_prefix(size);
}

void RowSplitter::take_quoted_field(std::string_view& rest) {
  const size_t start = rest.data() + 1 - text_.data();
  const size_t size = closing_quote(text_.substr(start));
  if (size == std::string_view::npos) {
    status_ = Status::unclosed_quote;
    return;
  }
  std::string_view after = text_.substr(start + size + 1);
  if (syntax_.delimiter != ' ') after = without_padding(after);
  if (!after.empty() && !separates(after[0]) && after[0] != '\n' && after[0] != '\r') {
    status_ = Status::text_after_quote;
    return;
  }
  std::string_view field = text_.substr(start, size);
  if (field.find('"') != std::string_view::npos) {
    field = unescaped_.emplace_back(with_single_quotes(field));
  }
  fields_.push_back(field);
  while (lines_.position() <= start + size) rest = lines_.next().source;
  rest.remove_prefix(after.data() - rest.data());
}

bool RowSplitter::separates(char letter) const {
  return letter == syntax_.delimiter || (letter == '\t' && syntax_.delimiter == ' ');
}

std::string_view RowSplitter::without_padding(std::string_view text) const {
  const char kept = syntax_.delimiter == ' ' ? '"' : syntax_.delimiter;
  while (!text.empty() && is_padding(text[0]) && text[0] != kept) text.remove_prefix(1);
  return text;
}

size_t whole_rows(std::string_view lines, const CsvSyntax& syntax) {
  if (lines.find('"') == std::string_view::npos) return lines.size();
  RowSplitter rows(lines, syntax);
  while (rows.next()) {
    if (rows.status() == RowSplitter::Status::unclosed_quote) return rows.begin();
  }
  return lines.size();
}

}  // namespace edl
