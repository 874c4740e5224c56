// Writes a JSON value as a YAML document.
#include "transport/kubernetes/yaml.h"

#include <algorithm>
#include <array>
#include <string_view>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/text.h"

namespace edl::kubernetes {
namespace {

/// Whether YAML 1.1 and 1.2 both read the text, without quotes, as that text.
bool is_plain_yaml(const std::string& text) {
  constexpr std::array<std::string_view, 9> keywords = {"y",   "n",    "yes",   "no",  "on",
                                                        "off", "true", "false", "null"};
  const auto is_plain = [](char letter) {
    return absl::ascii_isalnum(letter) || absl::StrContains("/._-", letter);
  };
  return !text.empty() && (absl::ascii_isalpha(text[0]) || text[0] == '/') &&
         std::ranges::all_of(text, is_plain) && std::ranges::count(keywords, lowercase(text)) == 0;
}

/// Whether the text can stand as it is in a literal block.
bool fits_yaml_block(const std::string& text) {
  const auto fits = [](char letter) { return absl::ascii_isprint(letter) || letter == '\n'; };
  return text.ends_with('\n') && !text.ends_with("\n\n") && absl::ascii_isgraph(text[0]) &&
         std::ranges::all_of(text, fits);
}

/// YAML accepts JSON's escapes, except that a UTF-16 surrogate pair must become one code point.
std::string quoted_yaml(const std::string& text) {
  constexpr size_t escape_length = 6;  // As in \u00e9.
  const std::string json = Json(text).dump(-1, ' ', /*ensure_ascii=*/true);
  const auto unit_at = [&](size_t at) { return std::stoul(json.substr(at + 2, 4), nullptr, 16); };
  std::string yaml;
  for (size_t at = 0; at < json.size(); ++at) {
    if (json.compare(at, 2, "\\u") == 0 && (unit_at(at) & 0xFC00U) == 0xD800U) {
      const uint64_t low = unit_at(at + escape_length) & 0x3FFU;
      yaml += fmt::format("\\U{:08x}", 0x10000U + ((unit_at(at) & 0x3FFU) << 10U) + low);
      at += (2 * escape_length) - 1;
      continue;
    }
    if (json[at] == '\\') yaml += json[at++];
    yaml += json[at];
  }
  return yaml;
}

std::string yaml_text(const std::string& text) {
  return is_plain_yaml(text) ? text : quoted_yaml(text);
}

/// Indents all lines but the first.
std::string hanging(const std::string& lines) {
  return absl::StrReplaceAll(lines, {{"\n", "\n  "}});
}

/// The value's lines, without a last newline.
std::string yaml_lines(const Json& value) {
  if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    return fits_yaml_block(text) ? "|\n" + text.substr(0, text.size() - 1) : yaml_text(text);
  }
  if (!value.is_structured() || value.empty()) return value.dump();
  std::string lines;
  for (const auto& [key, item] : value.items()) {
    if (!lines.empty()) lines += '\n';
    if (value.is_array()) {
      lines += "- " + hanging(yaml_lines(item));
    } else {
      const bool is_nested = item.is_structured() && !item.empty();
      lines += yaml_text(key) + ":" + hanging((is_nested ? "\n" : " ") + yaml_lines(item));
    }
  }
  return lines;
}

}  // namespace

std::string to_yaml(const Json& object) { return "---\n" + yaml_lines(object) + '\n'; }

}  // namespace edl::kubernetes
