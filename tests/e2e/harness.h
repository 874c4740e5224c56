// Running the real `edl` as a user would, in a scratch folder with a cache of its own.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <doctest/doctest.h>
#include <nlohmann/json.hpp>
#include <sys/types.h>

#include "core/base/json.h"
#include "tests/support/mistake.h"
#include "tests/support/scratch_folder.h"

namespace edl::test {

struct Finished {
  int status = 0;  // As a shell gives it: 128 + N after signal N.
  std::string out;
  std::string err;

  /// All of stdout as one JSON value.
  [[nodiscard]] Json json() const;
};

/// A running command. It is killed if it still runs at the end of its test.
class Running {
 public:
  Running(pid_t pid, std::string streams) : pid_(pid), streams_(std::move(streams)) {}
  ~Running();
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  void signal(int number) const;
  [[nodiscard]] bool has_ended();
  /// The command's stdout and stderr so far.
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;

  /// Waits for `condition`, and fails the test if the command ends first.
  void run_until(const std::function<bool()>& condition);
  Finished wait();

 private:
  pid_t pid_;
  std::string streams_;  // The path of the captured output, less `.out` or `.err`.
  std::optional<int> status_;
};

/// The working folder of a test's commands. A `line` is what would follow `edl` in a shell, so
/// quotes and redirections work, but globs are not expanded.
class Workspace : public ScratchFolder {
 public:
  [[nodiscard]] Running start(const std::string& line);
  /// Like `start`, for a program other than `edl`.
  [[nodiscard]] Running start_program(const std::string& program, const std::string& line);
  Finished run(const std::string& line);
  /// Runs the line with --json, requires status 0, and returns the result.
  Json result(const std::string& line);
  /// Runs the line, requires status 2 and an empty stdout, and returns stderr.
  std::string mistake(const std::string& line);

  /// The whole lines so far of a run's metrics.jsonl, of one kind or of all.
  [[nodiscard]] std::vector<Json> events(const std::string& run, std::string_view kind = "") const;
  [[nodiscard]] bool exists(std::string_view name) const;
  /// The sorted names in a folder.
  [[nodiscard]] std::vector<std::string> list(std::string_view folder) const;

  /// Sets an environment variable for later commands.
  void set_variable(const std::string& name, const std::string& value) { variables_[name] = value; }

 private:
  ScratchFolder private_;  // The cache and the captured output, out of the tests' sight.
  std::map<std::string, std::string> variables_;
  int started_ = 0;
};

/// Polls, and fails the test after several minutes.
void wait_until(const std::function<bool()>& condition);

/// The absolute path of the `edl` under test.
std::string program_path();

/// The absolute path of a file in the checkout, such as `configs/fashion_mlp.toml`.
std::string checkout_path(std::string_view name);

std::vector<std::string> lines_of(std::string_view text);

}  // namespace edl::test
