// Splits free text into words. In a script written without spaces, each character is a word, and so
// is each pair of neighbouring characters.
#include "core/formats/word_split.h"

#include <algorithm>
#include <array>
#include <utility>

#include <utf8proc.h>

#include "core/formats/values.h"

namespace edl {
namespace {

/// A `gap` separates words. A `letter` may also be a mark or a digit. An `unspaced` character is a
/// letter of a script that is written without spaces.
enum class CharacterClass : uint8_t { gap, letter, symbol, unspaced };

CharacterClass class_of_character(int32_t point) {
  // Thai and Lao, Burmese, Khmer, kana, and the two ranges of Chinese characters.
  constexpr std::array<std::pair<int32_t, int32_t>, 6> unspaced = {{{0xE00, 0xEFF},
                                                                    {0x1000, 0x109F},
                                                                    {0x1780, 0x17FF},
                                                                    {0x3040, 0x30FF},
                                                                    {0x3400, 0x9FFF},
                                                                    {0x20000, 0x3FFFF}}};
  const char category = utf8proc_category_string(point)[0];
  if (category == 'S') return CharacterClass::symbol;
  if (category != 'L' && category != 'M' && category != 'N') return CharacterClass::gap;
  const bool is_unspaced = std::ranges::any_of(
      unspaced, [&](const auto& range) { return point >= range.first && point <= range.second; });
  return is_unspaced ? CharacterClass::unspaced : CharacterClass::letter;
}

/// Calls `visit(bytes, class)` for each character. A byte that is not UTF-8 is a gap.
template <typename Visit>
void visit_characters(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    utf8proc_int32_t point = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(
        reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &point);
    const std::string_view bytes = text.substr(0, std::max<utf8proc_ssize_t>(1, size));
    visit(bytes, size < 0 ? CharacterClass::gap : class_of_character(point));
    text.remove_prefix(bytes.size());
  }
}

}  // namespace

void split_words(std::string_view text, std::vector<std::string>& words) {
  using enum CharacterClass;
  const std::string folded = case_folded(text);
  std::string_view last_bytes;
  CharacterClass last = gap;
  visit_characters(folded, [&](std::string_view bytes, CharacterClass kind) {
    if (kind == letter && last == letter) {
      words.back() += bytes;
    } else if (kind != gap) {
      words.emplace_back(bytes);
    }
    if (kind == unspaced && last == unspaced) words.emplace_back(last_bytes).append(bytes);
    last = kind;
    last_bytes = bytes;
  });
}

// Estimates how many words a person would count. Punctuation splits nothing: `a-b_c` is one word.
double estimate_word_count(std::string_view text) {
  constexpr double words_per_unspaced_character = 0.4;
  double words = 0;
  bool is_in_word = false;
  visit_characters(text, [&](std::string_view bytes, CharacterClass kind) {
    if (kind == CharacterClass::unspaced) words += words_per_unspaced_character;
    if (kind == CharacterClass::letter && !std::exchange(is_in_word, true)) ++words;
    if (bytes == " " || bytes == "\n") is_in_word = false;
  });
  return words;
}

}  // namespace edl
