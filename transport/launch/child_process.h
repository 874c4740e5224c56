#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>

#include "core/base/descriptor.h"

namespace edl {

/// The running executable, even if a rebuild or an upgrade has replaced the file at its path.
inline constexpr const char* own_executable_path = "/proc/self/exe";

struct CommandLine {
  std::string program;            // Looked for in PATH, unless it has a slash.
  std::vector<std::string> argv;  // No shell interprets it.
  /// The child does not inherit the environment variables that start with one of these.
  std::vector<std::string> dropped_env_prefixes;
  std::vector<std::string> variables;  // Environment overrides, each `NAME=value`.
};

/// The file descriptors that become a child's stdin, stdout and stderr.
struct Streams {
  int input = -1;
  int output = -1;
  int errors = -1;
};

/// A program in a process group of its own, where a terminal's Ctrl-C and Ctrl-Z do not reach it.
/// The destructor kills it if it still runs.
class ChildProcess {
 public:
  /// Throws an IoError when the program cannot be started.
  ChildProcess(CommandLine command, const Streams& streams);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  /// `kill` and `set_suspended` signal the whole group, which includes the child's own children.
  void kill() const;
  void set_suspended(bool suspended) const;
  /// The status from `waitpid`, once the child has ended.
  [[nodiscard]] std::optional<int> status();
  int wait();
  [[nodiscard]] pid_t pid() const { return pid_; }

 private:
  pid_t pid_ = 0;
  std::optional<int> status_;
};

/// Describes a `waitpid` status, as in "was killed by SIGSEGV" or "exited with status 20".
std::string describe_exit_status(int status);

struct Pipe {
  Pipe();

  Descriptor reader;
  Descriptor writer;
};

/// Appends to `text` what a non-blocking descriptor has ready. False at the end of the input.
bool read_available(int descriptor, std::string& text);
void set_nonblocking(int descriptor);

/// The last line that is not empty.
std::string last_line(std::string text);

/// A short command that is run for what it prints.
class CapturedCommand {
 public:
  struct Result {
    int status = 0;  // From `waitpid`.
    std::string output;
    std::string errors;
  };

  /// Throws an IoError when the command cannot be started.
  explicit CapturedCommand(const CommandLine& command, std::string_view input = "");

  [[nodiscard]] bool has_ended() { return process_.status().has_value(); }
  /// Waits for the command and returns its stdout. If it failed, throws an IoError with the last
  /// line of its stderr.
  std::string output();
  /// Waits for the command.
  Result result();

 private:
  std::string program_;
  Descriptor output_;
  Descriptor errors_;
  ChildProcess process_;
};

}  // namespace edl
