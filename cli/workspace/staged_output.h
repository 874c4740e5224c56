#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cli/terminal/console.h"
#include "cli/workspace/output_guard.h"
#include "cli/workspace/removal_on_signal.h"

namespace edl {

/// A command's output, which reaches its destination only when it is complete. A file is written
/// under a temporary name and renamed. Output for stdout, a pipe, a device or S3 is written to
/// `spool_folder` and then copied.
class StagedOutput {
 public:
  /// An empty `destination` is stdout. Throws a UserError when the destination cannot be written,
  /// or when `guard`, which keeps outputs from replacing inputs and checkpoints, refuses it.
  StagedOutput(const std::string& destination, const OutputGuard& guard,
               const std::string& spool_folder);
  ~StagedOutput();

  /// The temporary file that the caller writes the output to.
  [[nodiscard]] const std::string& path() const { return staged_; }

  /// Removes the file that `deliver` would replace.
  void remove_destination() const;
  /// Renames or copies the finished temporary file to the destination.
  void deliver(Console& console) const;

 private:
  std::string destination_;
  std::string staged_;    // The temporary file's path.
  bool spooled_ = false;  // Whether that file is in `spool_folder`.
  std::optional<RemovalOnSignal> removal_on_signal_;
};

/// Writes and delivers `text` through a `StagedOutput`.
void write_whole_output(const std::string& destination, const OutputGuard& guard,
                        std::string_view text, Console& console);

/// Throws if a `StagedOutput` for `destination` would. Leaves no file behind.
void expect_writable(const std::string& destination, const OutputGuard& guard);

}  // namespace edl
