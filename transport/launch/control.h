// How `edl status`, `scale` and `stop` reach a live run's supervisor, the process that starts and
// watches the others. The run's folder holds a control file, readable by its owner alone, with the
// supervisor's endpoint and the run's id (`run_number`), which is random and is in every message.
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
  ControlFile(const std::string& run_folder, uint64_t run_number, const std::string& endpoint);
  /// Marks a run as preparing: it has no supervisor yet. The supervisor later overwrites the file.
  explicit ControlFile(const std::string& run_folder)
      : ControlFile(run_folder, /*run_number=*/0, /*endpoint=*/"") {}
  ~ControlFile();
  ControlFile(const ControlFile&) = delete;
  ControlFile& operator=(const ControlFile&) = delete;

 private:
  std::string path_;
};

/// Whether this host and user can read the folder's control file, and it holds `run_number`.
bool control_file_has_run_id(const std::string& run_folder, uint64_t run_number);

/// Whether the command that last wrote the control file was still checking its data and hosts.
bool is_preparing(const std::string& run_folder);

/// Sends the request `control` to the run's supervisor and returns its answer, waiting while the
/// run is preparing. Returns nothing once `is_live` says that the run has ended. Throws an IoError
/// when the supervisor gives no answer or belongs to another user.
std::optional<wire::RunStatus> ask_supervisor(const std::string& run_folder,
                                              const wire::Control& control,
                                              const std::function<bool()>& is_live);

}  // namespace edl
