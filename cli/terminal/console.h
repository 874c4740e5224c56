// cli/terminal: command line parsing and all printed output. Code in this folder may use the
// standard streams, and knows nothing of particular commands, job files or training runs.
//
// The console writes results to stdout, and messages to stderr.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/base/json.h"
#include "core/config/node.h"

namespace edl {

struct ConsoleOptions {
  bool json = false;
  bool quiet = false;
  bool verbose = false;
};

class Console {
 public:
  explicit Console(ConsoleOptions options);

  /// When this is true, a command calls `print_json` once and never calls `print`.
  [[nodiscard]] bool json() const { return options_.json; }
  [[nodiscard]] bool verbose() const { return options_.verbose; }
  /// Whether stderr is a terminal on which a status line can be drawn.
  [[nodiscard]] bool can_draw_status() const { return can_draw_status_; }

  /// Writes to stdout, adding no newline. Throws an IoError when that fails.
  void print(std::string_view text);
  void print_json(const Json& object);

  /// A line on stderr, which --quiet hides.
  void say(std::string_view line);
  /// A line that is shown even with --quiet.
  void say_always(std::string_view line);
  /// A line that only --verbose shows.
  void say_if_verbose(std::string_view line);
  void warn(Diagnostic warning);
  void warn(const std::vector<std::string>& warnings);
  /// Shows the errors sorted by line number, and returns the `error` object for --json output.
  Json report(std::vector<Diagnostic> errors);

  /// Replaces the status line, which stays below all messages. An empty `line` removes it.
  void set_status(std::string line);

  /// From now on, a diagnostic that names a key of the job file `job` points to that key's line.
  void set_job(config::Node job) { job_toml_ = std::move(job); }

 private:
  void write_message(std::string_view text);
  [[nodiscard]] std::string styled(const Diagnostic& diagnostic, std::string_view severity) const;

  ConsoleOptions options_;
  bool can_draw_status_;
  bool colour_;
  std::string status_;
  config::Node job_toml_;
};

/// Thrown when the reader of stdout has closed the pipe, as `head` does.
struct OutputClosed : IoError {
  OutputClosed() : IoError("stdout is closed") {}
};

/// Formats `object` with indentation and a final newline. Bytes that are not UTF-8 are replaced.
std::string json_text(const Json& object);

}  // namespace edl
