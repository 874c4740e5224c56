// Recognises libffm and Vowpal Wabbit files and refuses them. They would otherwise be misread as
// tables of delimited text, like CSV.
#include "core/formats/foreign_text.h"

#include <algorithm>
#include <vector>

#include <absl/strings/str_split.h>

#include "core/formats/format.h"
#include "core/formats/lines.h"

namespace edl {
namespace {

std::vector<std::string> words_between(std::string_view text, char separator) {
  return absl::StrSplit(std::string(text), separator, absl::SkipWhitespace());
}

/// A libffm line is `LABEL FIELD:INDEX:VALUE ...`. A time of day such as 10:15:00 looks like such a
/// feature, so some feature must have an INDEX or VALUE that is not two digits long.
bool is_libffm_line(std::string_view line) {
  std::string spaced(line);
  std::ranges::replace(spaced, '\t', ' ');
  const std::vector<std::string> words = words_between(spaced, ' ');
  bool has_feature = false;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::vector<std::string> parts = words_between(words[i], ':');
    if (i == 0 && parts.size() == 1 && parse_number(parts[0])) continue;
    if (parts.size() != 3 || !parse_index(parts[0]) || !parse_index(parts[1]) ||
        !parse_number(parts[2])) {
      return false;
    }
    has_feature |= parts[1].size() != 2 || parts[2].substr(0, parts[2].find('.')).size() != 2;
  }
  return has_feature;
}

/// A Vowpal Wabbit line is `LABEL [WEIGHT] [TAG]|NAMESPACE FEATURE[:VALUE] ...`. A pipe-separated
/// table differs in having no `NAME:NUMBER`, and the same spacing on both sides of a pipe.
bool is_vowpal_wabbit_line(std::string_view line) {
  const size_t pipe = line.find('|');
  if (pipe == std::string_view::npos) return false;
  const std::vector<std::string> head = words_between(line.substr(0, pipe), ' ');
  const std::vector<std::string> words = words_between(line.substr(pipe + 1), ' ');
  if (head.size() > 4 || words.empty() || (!head.empty() && !parse_number(head[0]))) return false;
  const bool has_value = std::ranges::any_of(words, [](const std::string& word) {
    const size_t colon = word.find(':');
    return colon != std::string::npos && word.find('|') == std::string::npos &&
           (!is_digit(word[0]) || !parse_index(word.substr(colon + 1))) &&
           parse_number(word.substr(colon + 1));
  });
  const bool follows_space = pipe > 0 && line[pipe - 1] == ' ';
  const bool has_namespace = follows_space && line[pipe + 1] != ' ' && words.size() > 1 &&
                             !words[1].starts_with('|') &&
                             line.find("  ") == std::string_view::npos;
  return has_namespace || (has_value && (follows_space || head.size() != 1));
}

/// Whether `fits` accepts most lines of `start`, the file's first bytes. It must accept the first
/// line, since a first line that differs may be a table's header.
bool lines_fit(std::string_view start, bool (*fits)(std::string_view line)) {
  int votes = 0;
  for (LineCursor lines(start); !lines.done() && votes >= 0;) {
    const std::string_view line = trimmed(lines.next().line_text);
    if (!line.empty()) votes += fits(line) ? 1 : -1;
  }
  return votes > 0;
}

}  // namespace

void refuse_foreign_text(const std::string& path, std::string_view start) {
  const std::string name = normalized_file_name(path);
  const std::string table_hint = R"(; if it is a table, set `data.format` to "csv")";
  if (name.ends_with(".ffm") || name.ends_with(".libffm") || lines_fit(start, is_libffm_line)) {
    refuse_file(
        {.file = path}, "this file is in libffm's format, which edl does not read",
        "write it as a table with a column for each field, or as libsvm's `LABEL INDEX:VALUE`" +
            table_hint);
  }
  if (name.ends_with(".vw") || lines_fit(start, is_vowpal_wabbit_line)) {
    refuse_file({.file = path}, "this file is in Vowpal Wabbit's format, which edl does not read",
                "write it as JSON Lines, with a key for each number and a list for each namespace" +
                    table_hint);
  }
}

}  // namespace edl
