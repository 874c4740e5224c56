#include "cli/terminal/run_program.h"

#include <algorithm>
#include <csignal>
#include <new>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include "cli/terminal/parser.h"
#include "core/base/text.h"
#include "core/runtime/failure.h"
#include "core/s3/credentials.h"
#include "core/s3/s3.h"

namespace edl {
namespace {

void exit_with_json(int signal) {
  constexpr std::string_view text = "{\n  \"status\": \"stopped\"\n}\n";
  [[maybe_unused]] const ssize_t written = ::write(STDOUT_FILENO, text.data(), text.size());
  ::_exit(exit_signalled + signal);
}

/// While a job runs, its supervisor handles SIGINT and SIGTERM. At other times there is nothing
/// to save, so these signals end the program at once.
void handle_signals(bool json) {
  std::signal(SIGPIPE, SIG_IGN);
  if (!json) return;
  std::signal(SIGINT, exit_with_json);
  std::signal(SIGTERM, exit_with_json);
}

/// Opens /dev/null on closed standard streams. Otherwise the first file opened would take a closed
/// stream's descriptor, and receive its text.
void fill_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
}

int fail_with(Console& console, std::vector<Diagnostic> errors, int status) {
  const Json error = console.report(std::move(errors));
  try {
    if (console.json()) console.print_json({{"status", "failed"}, {"error", error}});
  } catch (const IoError&) {
    return status;  // The failure is already on stderr.
  }
  return status;
}

}  // namespace

int run_program(std::span<const CommandRow> commands, const std::vector<std::string>& words) {
  fill_closed_streams();
  // A command line that does not parse may still ask for JSON.
  Console console({.json = std::ranges::find(words, "--json") != words.end()});
  handle_signals(console.json());
  try {
    if (std::ranges::any_of(words, holds_credentials)) refuse_credentials("a URL in the command");
    const Invocation invocation = parse_command_line(commands, words);
    if (!invocation.command) {
      console.print(invocation.text);  // The help or the version.
      return words.empty() ? exit_user_error : exit_done;
    }
    console = Console(invocation.console);
    return invocation.command->run(console);
  } catch (const UserError& error) {
    return fail_with(console, error.diagnostics(), exit_user_error);
  } catch (const OutputClosed&) {
    return exit_signalled + SIGPIPE;
  } catch (const S3Refusal& error) {
    return fail_with(console, {{.code = "s3_refused", .message = error.what()}}, exit_user_error);
  } catch (const JobFailure& error) {
    return fail_with(console, {error.diagnostic()}, exit_failed);
  } catch (const IoError& error) {
    return fail_with(console, {{.code = "io_error", .message = error.what()}}, exit_failed);
  } catch (const std::bad_alloc&) {
    return fail_with(console,
                     {{.code = "out_of_memory",
                       .message = "out of memory",
                       .hint = "try a smaller model or `train.minibatch_size`"}},
                     exit_failed);
  } catch (const std::exception& error) {
    return fail_with(console, {{.code = "internal_error", .message = printable(error.what())}},
                     exit_failed);
  }
}

}  // namespace edl
