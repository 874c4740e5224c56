#include "cli/terminal/formatting.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/text.h"

namespace edl {
namespace {

/// Counts UTF-8 code points: the bytes that are not continuation bytes.
size_t character_count(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string aligned(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], character_count(row[i]));
  }
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += row[i] + std::string(widths[i] - character_count(row[i]) + 2, ' ');
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string shell_word(std::string_view word) {
  constexpr std::string_view safe =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:=@%+,";
  if (!word.empty() && word.find_first_not_of(safe) == std::string_view::npos) {
    return std::string(word);
  }
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + '\'';
}

std::string short_path(const std::string& path) {
  std::error_code ignored;
  const std::string here = std::filesystem::current_path(ignored).string() + '/';
  if (here == "/" || !path.starts_with(here) || path == here) return path;
  const std::string inside = path.substr(here.size());
  return inside.starts_with('-') ? "./" + inside : inside;
}

std::string duration_text(double seconds) {
  if (seconds < 9.95) return fmt::format("{:.1f} s", seconds);
  const int64_t whole = std::llround(std::min(seconds, 1e15));
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

std::string rate_text(double per_second) {
  return per_second < 100 ? fmt::format("{:.1f}", per_second)
                          : with_commas(std::llround(per_second));
}

std::string progress_bar(double fraction) {
  constexpr size_t width = 12;
  fraction = std::clamp(fraction, 0.0, 1.0);
  return fmt::format("[{:{}}] {:3}%", std::string(static_cast<size_t>(fraction * width), '='),
                     width, static_cast<int>(fraction * 100));
}

std::string metric_text(std::optional<double> value) {
  if (!value) return "undefined";
  const double magnitude = std::abs(*value);
  if (magnitude != 0 && (magnitude < 0.001 || magnitude >= 1e9))
    return fmt::format("{:.3e}", *value);
  return fmt::format("{:.{}f}", *value, magnitude >= 100 ? 1 : 4);
}

Json metrics_json(const MetricValues& metrics) {
  Json object = Json::object();
  for (const auto& [name, value] : metrics) object[name] = or_null(value);
  return object;
}

}  // namespace edl
