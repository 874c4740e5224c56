// Splits free text into words. A change to any rule changes the words that trained models get, and
// must also be made in docs/export.md, which repeats the rules in Python.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace edl {

/// Appends the words of UTF-8 text, in NFKC and without letter case. A word is a run of letters,
/// marks and digits, or one symbol such as `€`. In a script without spaces, each character is a
/// word, and so is each pair of neighbours.
void split_words(std::string_view text, std::vector<std::string>& words);

/// About how many words a reader would count: `a-b_c` is one word.
double estimate_word_count(std::string_view text);

}  // namespace edl
