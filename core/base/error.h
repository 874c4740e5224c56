// core/base: what every folder needs: errors, text, hashes, stateless random numbers, threads and
// the file system. It includes no other folder of the project.
//
// This file has the three kinds of failure: a user's mistake (UserError), trouble with a disk or
// another process (IoError), and a bug (EDL_ASSERT).
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace edl {

/// A position in a file. Lines and columns count from 1, and 0 means unknown.
struct Place {
  std::string file;
  int64_t line = 0;
  int64_t column = 0;
  int64_t length = 0;  // How many columns to underline, from `column` on.
  std::string source;  // The text of the line, or empty.
};

struct Diagnostic {
  std::string code;  // For scripts: `invalid_job`, `invalid_data`, `invalid_model`, ...
  std::string message;
  std::string hint;
  std::optional<Place> place;
  /// The job key at fault, such as `data.label`. `config::locate_key` turns it into a `place`.
  std::string key;
};

/// The text for a terminal: message, place, marked source line and hint. Ends with a newline.
std::string render(const Diagnostic& diagnostic, std::string_view severity = "error");

/// A mistake in the command, the job or the data.
class UserError : public std::runtime_error {
 public:
  explicit UserError(Diagnostic diagnostic);
  explicit UserError(std::vector<Diagnostic> diagnostics);

  [[nodiscard]] const std::vector<Diagnostic>& diagnostics() const { return diagnostics_; }

 private:
  std::vector<Diagnostic> diagnostics_;
};

/// A mistake on the command line.
UserError command_error(std::string message, std::string hint);

/// Throws a UserError for a mistake in the job's `key`, such as `data.label`.
[[noreturn]] void refuse_key(std::string key, std::string message, std::string hint);

/// Trouble with a disk or another process. The message carries the context.
class IoError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws an IoError that reads "ACTION `SUBJECT`: the text of errno".
[[noreturn]] void throw_errno(std::string_view action, std::string_view subject);

/// Collects problems, so that all are reported together.
struct Problems {
  std::vector<Diagnostic> errors;
  std::vector<Diagnostic> warnings;

  /// Adds the error that `refuse_key` would throw.
  void add_key_error(std::string key, std::string message, std::string hint);
  void throw_if_errors() const;
};

[[noreturn]] void assertion_failed(const char* condition, const char* file, int line);

}  // namespace edl

/// Active in every build. Input from outside the program must never be able to trigger it.
#define EDL_ASSERT(condition) \
  ((condition) ? void() : ::edl::assertion_failed(#condition, __FILE__, __LINE__))
