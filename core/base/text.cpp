#include "core/base/text.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include <fmt/core.h>
#include <fnmatch.h>

namespace edl {
namespace {

constexpr size_t max_backticked_bytes = 200;
constexpr size_t max_listed_names = 40;

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, row[j + 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string with_commas(int64_t number) {
  std::string text = std::to_string(number);
  const size_t sign_length = number < 0 ? 1 : 0;
  for (size_t end = text.size(); end > sign_length + 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string counted(int64_t number, std::string_view noun) {
  const bool takes_es = noun.ends_with("tch") || noun.ends_with("s");
  const std::string_view plural = takes_es ? "es" : "s";
  return fmt::format("{} {}{}", with_commas(number), noun, number == 1 ? "" : plural);
}

std::string byte_size(int64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  constexpr std::array units = {"kB", "MB", "GB", "TB"};
  double size = static_cast<double>(bytes) / 1000;
  size_t unit = 0;
  for (; size >= 1000 && unit + 1 < units.size(); ++unit) size /= 1000;
  return fmt::format("{:.1f} {}", size, units[unit]);
}

std::string printable(std::string_view text, size_t max_bytes) {
  size_t end = std::min(text.size(), max_bytes);
  while (end > 0 && end < text.size() && (text[end] & 0xC0) == 0x80) --end;  // Keeps UTF-8 whole.
  std::string shown;
  for (const char letter : text.substr(0, end)) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < 0x20 || byte == 0x7F) {
      shown += letter == '\n' ? "\\n" : fmt::format("\\x{:02x}", byte);
    } else {
      shown += letter;
    }
  }
  return end < text.size() ? shown + "..." : shown;
}

std::string backticked(std::string_view text) {
  return fmt::format("`{}`", printable(text, max_backticked_bytes));
}

std::string listed(std::span<const std::string> names) {
  std::string text;
  for (const std::string& name : names.first(std::min(names.size(), max_listed_names))) {
    if (!text.empty()) text += ", ";
    text += backticked(name);
  }
  if (names.size() > max_listed_names) {
    text += fmt::format(" and {} more", names.size() - max_listed_names);
  }
  return text;
}

// Advice for a `word` that is none of the `choices`.
std::string suggestion(std::string_view word, std::span<const std::string> choices) {
  const std::string wanted = lowercase(word.substr(0, max_backticked_bytes));
  const std::string* nearest = nullptr;
  size_t least_distance = std::max<size_t>(1, (wanted.size() + 1) / 3) + 1;
  for (const std::string& choice : choices) {
    const size_t distance =
        edit_distance(wanted, lowercase(choice.substr(0, max_backticked_bytes)));
    if (distance < least_distance) {
      least_distance = distance;
      nearest = &choice;
    }
  }
  if (nearest != nullptr) return fmt::format("did you mean {}?", backticked(*nearest));
  return choices.empty() ? "there are none to choose from" : "the choices are " + listed(choices);
}

// Turns each line into a TOML comment.
std::string as_comment(std::string_view lines) {
  std::string text;
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    text += fmt::format("#{}{}\n", line.empty() ? "" : " ", line);
    lines.remove_prefix(std::min(lines.size(), line.size() + 1));
  }
  return text;
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

bool matches_glob(const std::string& pattern, const std::string& text) {
  return ::fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

}  // namespace edl
