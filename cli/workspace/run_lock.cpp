// Keeps two `edl train` commands from using one run folder, whose path is `run`, at the same time.
#include "cli/workspace/run_lock.h"

#include <cerrno>
#include <csignal>
#include <fstream>
#include <optional>

#include <fcntl.h>
#include <fmt/core.h>

#include "cli/terminal/formatting.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/checkpoint/format.h"
#include "transport/machine.h"

namespace edl {
namespace {

/// An fcntl lock, which unlike `flock` can be tested without taking it.
struct flock whole_file_lock() { return {.l_type = F_WRLCK, .l_whence = SEEK_SET}; }

/// The process named in a claim file. That file replaces the lock on a file system without locks.
struct Claimant {
  pid_t pid = 0;
  std::string host;

  /// A process on another host cannot be seen, and so counts as alive.
  [[nodiscard]] bool is_dead() const {
    return pid > 0 && host == host_name() && ::kill(pid, 0) != 0 && errno == ESRCH;
  }
};

std::optional<Claimant> read_claim(const std::string& path) {
  std::ifstream file(path);
  if (!file) return std::nullopt;
  Claimant claimant;
  file >> claimant.pid >> claimant.host;
  return claimant;
}

/// Creates a claim file that names this process. Returns false if the file already exists.
bool create_claim(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file && errno == EEXIST) return false;
  if (file && write_all(file.get(), fmt::format("{} {}\n", ::getpid(), host_name()))) return true;
  const int cause = errno;
  if (file) ::unlink(path.c_str());
  errno = cause;
  throw_errno("cannot write", path);
}

/// Removes the claim file `path` if its process is dead. A second claim file guards the removal, or
/// two processes that both found the claim dead could each remove the other's new claim.
void remove_dead_claim(const std::string& path) {
  // edl's temporary files have this suffix, so the guard is recognised as part of the run folder.
  const std::string guard = path + ".partial";
  if (!create_claim(guard)) return;
  if (const auto claimant = read_claim(path); claimant && claimant->is_dead()) {
    ::unlink(path.c_str());
  }
  ::unlink(guard.c_str());
}

[[noreturn]] void refuse_run_in_use(const std::string& run, const std::string& advice = "") {
  const std::string folder = short_path(run);
  throw UserError({.code = "run_in_use",
                   .message = backticked(folder) + " is in use by another `edl train`",
                   .hint = fmt::format("wait for it, or end it with `edl stop {}`{}",
                                       printable(shell_word(folder)), advice)});
}

}  // namespace

RunLock::RunLock(const std::string& run)
    : file_(::open(path_in(run, run_lock_file).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (!file_) throw_errno("cannot lock", run);
  struct flock whole = whole_file_lock();
  if (::fcntl(file_.get(), F_OFD_SETLK, &whole) == 0) return;
  if (errno == EAGAIN || errno == EACCES) refuse_run_in_use(run);

  const std::string claim = path_in(run, run_claim_file);
  if (!create_claim(claim)) {
    remove_dead_claim(claim);
    if (!create_claim(claim)) {
      const Claimant other = read_claim(claim).value_or(Claimant());
      refuse_run_in_use(
          run, fmt::format("; this file system has no locks, so if process {} on {} "
                           "was killed, remove {}",
                           other.pid, backticked(other.host), backticked_path(short_path(claim))));
    }
  }
  claim_ = claim;
}

RunLock::~RunLock() {
  if (!claim_.empty()) ::unlink(claim_.c_str());
}

bool is_in_use(const std::string& run) {
  const Descriptor lock(
      ::open(path_in(run, run_lock_file).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!lock) return false;
  struct flock whole = whole_file_lock();
  if (::fcntl(lock.get(), F_OFD_GETLK, &whole) == 0) return whole.l_type != F_UNLCK;
  const std::optional<Claimant> claimant = read_claim(path_in(run, run_claim_file));
  return claimant && !claimant->is_dead();
}

}  // namespace edl
