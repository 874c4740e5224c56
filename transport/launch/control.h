// How `edl status`, `scale` and `stop` reach a live run. Its folder holds a file, readable by the
// owner alone, with the supervisor's endpoint and the number that every message of the run carries.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "core/protocol/message.h"

namespace edl {

/// Writes the run's control file, and removes it on destruction.
class ControlFile {
 public:
  ControlFile(const std::string& run_folder, uint64_t run, const std::string& endpoint);
  /// For a run that has no supervisor yet. The supervisor's file takes its place.
  explicit ControlFile(const std::string& run_folder) : ControlFile(run_folder, 0, "") {}
  ~ControlFile();
  ControlFile(const ControlFile&) = delete;
  ControlFile& operator=(const ControlFile&) = delete;

 private:
  std::string path_;
};

/// Whether the folder, as this host and user see it, is that of the live run with this number.
bool holds_run_number(const std::string& run_folder, uint64_t run);

/// Whether the command that last held the run was still checking its data and hosts.
bool is_preparing(const std::string& run_folder);

/// Sends `control` to the run's supervisor and returns its answer, waiting while the run is
/// preparing. Returns nothing once `is_live` is false. Throws an IoError when the supervisor gives
/// no answer or belongs to another user.
std::optional<wire::RunStatus> ask_supervisor(const std::string& run_folder,
                                              const wire::Control& control,
                                              const std::function<bool()>& is_live);

}  // namespace edl
