// The log file of one process, whose role is master, server or worker. A replacement process
// appends to the same file, so `start_` is the offset at which the current process's output begins.
#include "transport/launch/role_log.h"

#include <algorithm>
#include <cerrno>

#include <fcntl.h>

#include "transport/launch/child_process.h"

namespace edl {

RoleLog::RoleLog(const std::string& logs_folder, const wire::Peer& peer) {
  const std::string path = logs_folder + "/" + log_name(peer);
  file_ = Descriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file_ && errno == ENOSPC) file_ = Descriptor(::open("/dev/null", O_RDWR | O_CLOEXEC));
  if (!file_) throw_errno("cannot write", path);
  start_ = ::lseek(file_.get(), 0, SEEK_END);
}

void RoleLog::append(std::string_view text) const {
  [[maybe_unused]] const ssize_t written = ::write(file_.get(), text.data(), text.size());
}

std::string RoleLog::last_output() const {
  constexpr off_t tail_bytes = 2000;
  const off_t end = ::lseek(file_.get(), 0, SEEK_END);
  const off_t start = std::max(start_, end - tail_bytes);
  if (end <= start) return "";
  std::string tail(end - start, '\0');
  if (::pread(file_.get(), tail.data(), tail.size(), start) != end - start) return "";
  const std::string line = last_line(tail);
  // Ordinary log messages start with `[`. Only other output, such as a failed assertion, is wanted.
  return line.starts_with('[') ? "" : line;
}

}  // namespace edl
