#include "cli/terminal/console.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <span>

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/base/diagnostic_json.h"
#include "transport/machine.h"

namespace edl {
namespace {

constexpr size_t max_shown_errors = 20;
constexpr std::string_view erase_line = "\r\x1b[K";

bool is_capable_terminal() {
  return ::isatty(STDERR_FILENO) == 1 && environment_text("TERM") != "dumb";
}

size_t terminal_columns() {
  winsize size{};
  const bool known = ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return known ? size.ws_col : 80;
}

/// Writes all of `text`, waiting if another program has made the stream non-blocking. On failure,
/// returns false with errno set.
bool write_whole(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(descriptor, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd writable{.fd = descriptor, .events = POLLOUT};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

}  // namespace

Console::Console(ConsoleOptions options)
    : options_(options),
      can_draw_status_(!options.quiet && is_capable_terminal()),
      colour_(is_capable_terminal() && environment_text("NO_COLOR").empty()) {}

void Console::print(std::string_view text) {
  set_status("");
  if (write_whole(STDOUT_FILENO, text)) return;
  if (errno == EPIPE) throw OutputClosed();
  throw_errno("cannot write to", "stdout");
}

void Console::print_json(const Json& object) { print(json_text(object)); }

void Console::say(std::string_view line) {
  if (!options_.quiet) say_always(line);
}

void Console::say_always(std::string_view line) { write_message(std::string(line) + '\n'); }

void Console::say_if_verbose(std::string_view line) {
  if (options_.verbose) say(line);
}

void Console::warn(Diagnostic warning) {
  config::locate_key(job_toml_, warning);  // Adds the line of the job key that it names, if any.
  write_message(styled(warning, "warning"));
}

void Console::warn(const std::vector<std::string>& warnings) {
  for (const std::string& message : warnings) warn(Diagnostic{.message = message});
}

// Shows the errors by line number, and returns the `error` object for --json output.
Json Console::report(std::vector<Diagnostic> errors) {
  EDL_ASSERT(!errors.empty());
  set_status("");
  for (Diagnostic& error : errors) config::locate_key(job_toml_, error);
  std::ranges::stable_sort(errors, {}, [](const Diagnostic& error) {
    return error.place && error.place->line > 0 ? error.place->line : INT64_MAX;
  });

  Json all = Json::array();
  for (const Diagnostic& error :
       std::span(errors).first(std::min(errors.size(), max_shown_errors))) {
    write_message((all.empty() ? "" : "\n") + styled(error, "error"));
    all.push_back(diagnostic_json(error));
  }
  if (errors.size() > all.size())
    write_message(fmt::format("\n... and {} more\n", errors.size() - all.size()));
  Json object = all.front();
  if (all.size() > 1) object["all"] = std::move(all);
  return object;
}

void Console::set_status(std::string line) {
  if (!can_draw_status_ || (line.empty() && status_.empty())) return;
  // The status line is cut to the terminal's width, since a line that wraps could not be erased.
  line.resize(std::min(line.size(), terminal_columns() - 1));
  status_ = std::move(line);
  write_whole(STDERR_FILENO, std::string(erase_line) + status_);
}

// A message that cannot be written is dropped: a closed terminal must not end a job.
void Console::write_message(std::string_view text) {
  write_whole(STDERR_FILENO,
              fmt::format("{}{}{}", status_.empty() ? "" : erase_line, text, status_));
}

std::string Console::styled(const Diagnostic& diagnostic, std::string_view severity) const {
  if (!colour_) return render(diagnostic, severity);
  const int colour = severity == "error" ? 31 : 33;  // ANSI red or yellow.
  return render(diagnostic, fmt::format("\x1b[1;{}m{}\x1b[0m", colour, severity));
}

std::string json_text(const Json& object) {
  return object.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + '\n';
}

}  // namespace edl
