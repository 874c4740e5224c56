#pragma once

#include <array>
#include <chrono>

#include <sys/epoll.h>

#include "core/base/descriptor.h"
#include "core/base/error.h"

namespace edl {

/// An edge-triggered epoll: its descriptor turns readable when a watched descriptor newly becomes
/// ready. So after `wait`, each watched descriptor must be read and written until it would block.
/// Closing a watched descriptor removes it.
class Poller {
 public:
  Poller() : epoll_(::epoll_create1(EPOLL_CLOEXEC)) {
    if (!epoll_) throw_errno("cannot create", "an epoll");
  }

  void add_reader(int descriptor) const { add(descriptor, EPOLLIN); }
  void add_writer(int descriptor) const { add(descriptor, EPOLLOUT); }

  void wait(std::chrono::milliseconds timeout) const {
    std::array<epoll_event, 256> events{};
    ::epoll_wait(epoll_.get(), events.data(), events.size(), static_cast<int>(timeout.count()));
  }

  [[nodiscard]] int descriptor() const { return epoll_.get(); }

 private:
  void add(int descriptor, uint32_t events) const {
    epoll_event wanted{.events = events | EPOLLET};
    ::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &wanted);
  }

  Descriptor epoll_;
};

}  // namespace edl
