#pragma once

#include <string>
#include <string_view>

#include <sys/types.h>

#include "core/base/descriptor.h"
#include "core/protocol/message.h"

namespace edl {

/// The part of a log file that one process (a master, server or worker) writes. A process that is
/// started in its place appends to the same file. On a full disk, the output is lost.
class RoleLog {
 public:
  RoleLog(const std::string& logs_folder, const wire::Peer& peer);

  [[nodiscard]] int descriptor() const { return file_.get(); }
  void append(std::string_view text) const;

  /// The process's last line of output, such as a failed assertion's message. Empty if that line
  /// starts with `[`, as the logger's own messages do.
  [[nodiscard]] std::string last_output() const;

 private:
  Descriptor file_;
  off_t start_ = 0;  // The file offset at which this process's output begins.
};

}  // namespace edl
