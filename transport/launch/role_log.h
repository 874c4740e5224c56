#pragma once

#include <string>
#include <string_view>

#include <sys/types.h>

#include "core/base/descriptor.h"
#include "core/protocol/message.h"

namespace edl {

/// The part of a log file that one process writes. Its replacements append to the same file. On a
/// full disk, the output is lost.
class RoleLog {
 public:
  RoleLog(const std::string& logs_folder, const wire::Peer& peer);

  [[nodiscard]] int descriptor() const { return file_.get(); }
  void append(std::string_view text) const;

  /// The last line, unless the logger wrote it: an assertion's message, say.
  [[nodiscard]] std::string last_output() const;

 private:
  Descriptor file_;
  off_t start_ = 0;
};

}  // namespace edl
