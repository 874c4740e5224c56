#pragma once

#include <array>

#include <fcntl.h>
#include <unistd.h>

#include "core/base/descriptor.h"
#include "core/base/error.h"

namespace edl {

/// Wakes a loop that sleeps in `poll`. Unlike an eventfd, a pipe can be opened by another process,
/// through /proc/PID/fd. `wake` is safe in a signal handler.
class WakePipe {
 public:
  WakePipe() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) throw_errno("cannot create", "a pipe");
    read_fd_ = Descriptor(ends[0]);
    write_fd_ = Descriptor(ends[1]);
  }

  /// A full pipe has woken its reader already, so a failed write does not matter.
  static void wake(int write_fd, char byte = 0) {
    [[maybe_unused]] auto n = ::write(write_fd, &byte, 1);
  }
  void wake() const { wake(write_fd_.get()); }

  void drain() const {
    std::array<char, 256> bytes{};
    [[maybe_unused]] auto n = ::read(read_fd_.get(), bytes.data(), bytes.size());
  }

  [[nodiscard]] int read_fd() const { return read_fd_.get(); }
  [[nodiscard]] int write_fd() const { return write_fd_.get(); }

 private:
  Descriptor read_fd_;
  Descriptor write_fd_;
};

}  // namespace edl
