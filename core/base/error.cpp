#include "core/base/error.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include <fmt/core.h>

#include "core/base/text.h"

namespace edl {
namespace {

constexpr size_t max_shown_source_bytes = 240;

/// The file, line and column, and then the line's text (`source`) with carets under the mistake.
std::string render_place(const Place& place) {
  std::string text = "  --> " + printable(place.file);
  if (place.line > 0) text += fmt::format(":{}", place.line);
  if (place.line > 0 && place.column > 0) text += fmt::format(":{}", place.column);
  text += '\n';
  if (place.source.empty()) return text;

  const std::string number = place.line > 0 ? std::to_string(place.line) : "";
  const std::string margin(number.size(), ' ');
  std::string source = place.source;
  std::ranges::replace(source, '\t', ' ');
  source = printable(source, max_shown_source_bytes);
  text += fmt::format("{} |\n{} | {}\n", margin, number, source);
  const auto width = static_cast<int64_t>(source.size());
  if (place.column > 0 && place.column <= width + 1) {
    const int64_t length = std::max<int64_t>(1, std::min(place.length, width + 1 - place.column));
    text += fmt::format("{} | {}{}\n", margin, std::string(place.column - 1, ' '),
                        std::string(length, '^'));
  }
  return text;
}

std::string render_all(const std::vector<Diagnostic>& diagnostics) {
  std::string text;
  for (const Diagnostic& diagnostic : diagnostics) text += render(diagnostic);
  return text;
}

}  // namespace

std::string render(const Diagnostic& diagnostic, std::string_view severity) {
  std::string text = fmt::format("{}: {}\n", severity, diagnostic.message);
  if (diagnostic.place) text += render_place(*diagnostic.place);
  if (!diagnostic.hint.empty()) text += fmt::format("hint: {}\n", diagnostic.hint);
  return text;
}

UserError::UserError(Diagnostic diagnostic) : UserError(std::vector{std::move(diagnostic)}) {}

UserError::UserError(std::vector<Diagnostic> diagnostics)
    : std::runtime_error(render_all(diagnostics)), diagnostics_(std::move(diagnostics)) {}

UserError command_error(std::string message, std::string hint) {
  return UserError({"invalid_command", std::move(message), std::move(hint)});
}

void Problems::add_key_error(std::string key, std::string message, std::string hint) {
  errors.push_back({"invalid_job", std::move(message), std::move(hint), {}, std::move(key)});
}

// `key` is a dotted key of the TOML job, such as `data.train`.
void refuse_key(std::string key, std::string message, std::string hint) {
  throw UserError({"invalid_job", std::move(message), std::move(hint), {}, std::move(key)});
}

void throw_errno(std::string_view action, std::string_view subject) {
  const std::string cause = std::generic_category().message(errno);
  throw IoError(fmt::format("{} `{}`: {}", action, printable(subject), cause));
}

void Problems::throw_if_errors() const {
  if (!errors.empty()) throw UserError(errors);
}

void assertion_failed(const char* condition, const char* file, int line) {
  fmt::print(stderr, "bug in edl: `{}` does not hold at {}:{}\n", condition, file, line);
  std::abort();
}

}  // namespace edl
