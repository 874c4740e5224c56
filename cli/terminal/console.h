// cli/terminal: the command line and all that is printed. It may use the standard streams, and
// knows no single command, job file or run.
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
  [[nodiscard]] bool is_live() const { return live_; }

  /// Writes to stdout, adding no newline. Throws an IoError when that fails.
  void print(std::string_view text);
  void print_json(const Json& object);

  /// A line on stderr, which --quiet hides.
  void say(std::string_view line);
  /// A line that is shown even with --quiet.
  void say_always(std::string_view line);
  /// A line that only --verbose shows.
  void detail(std::string_view line);
  void warn(Diagnostic warning);
  void warn(const std::vector<std::string>& warnings);
  /// Shows the errors in the order of their lines, and returns the `error` object for JSON.
  Json report(std::vector<Diagnostic> errors);

  /// Replaces the status line, which stays below all messages. An empty `line` removes it.
  void set_status(std::string line);

  /// From now on a diagnostic that names a key is shown at that key's line of this job.
  void set_job(config::Node job) { job_ = std::move(job); }

 private:
  void write_message(std::string_view text);
  [[nodiscard]] std::string styled(const Diagnostic& diagnostic, std::string_view severity) const;

  ConsoleOptions options_;
  bool live_;
  bool colour_;
  std::string status_;
  config::Node job_;
};

/// Thrown when the reader of stdout has left, as `head` does.
struct OutputClosed : IoError {
  OutputClosed() : IoError("stdout is closed") {}
};

/// Indented, ending with a newline, and with bytes that are not UTF-8 replaced.
std::string json_text(const Json& object);

}  // namespace edl
