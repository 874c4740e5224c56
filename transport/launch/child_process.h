#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "core/base/descriptor.h"

namespace edl {

/// This very binary, even if a rebuild or an upgrade has put another at its path.
inline constexpr const char* own_program = "/proc/self/exe";

struct CommandLine {
  std::string program;                        // Looked for in PATH, unless it has a slash.
  std::vector<std::string> words;             // From its name on. No shell sees them.
  std::vector<std::string> hidden_variables;  // It inherits none that starts with one of these.
  std::vector<std::string> variables;         // Each `NAME=value`, in place of an inherited one.
};

struct Streams {
  int input = -1;
  int output = -1;
  int errors = -1;
};

/// A program in a process group of its own, where a terminal's Ctrl-C and Ctrl-Z do not reach it.
/// One that still runs when this is destroyed is killed.
class ChildProcess {
 public:
  /// Throws an IoError when it cannot be started.
  ChildProcess(CommandLine command, const Streams& streams);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  /// These reach the whole group, in case it has started processes of its own.
  void kill() const;
  void set_suspended(bool suspended) const;
  /// Its status as `waitpid` gives it, once it has ended.
  [[nodiscard]] std::optional<int> status();
  int wait();

 private:
  pid_t pid_ = 0;
  std::optional<int> status_;
};

/// "was killed by SIGSEGV", "exited with status 20".
std::string cause_of(int status);

struct Pipe {
  Pipe();

  Descriptor reader;
  Descriptor writer;
};

/// Adds what can be read without waiting, if the descriptor does not block. False at its end.
bool read_available(int descriptor, std::string& text);
void stop_blocking(int descriptor);

/// The last line that is not empty.
std::string last_line(std::string text);

/// A short command that is run for what it prints.
class Query {
 public:
  /// Throws an IoError when it cannot be started.
  explicit Query(const CommandLine& command);

  [[nodiscard]] bool has_ended() { return process_.status().has_value(); }
  /// Waits for its end. Throws an IoError with its last words when it has failed.
  std::string output();

 private:
  std::string program_;
  Descriptor output_;
  Descriptor errors_;
  ChildProcess process_;
};

}  // namespace edl
