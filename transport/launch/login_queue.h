#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace edl {

/// Limits how many logins to remote hosts are under way at once. Hosts get their turns in the order
/// in which they asked, so those that keep failing cannot shut the others out.
class LoginQueue {
 public:
  explicit LoginQueue(int64_t max_at_once) : max_at_once_(max_at_once) {}

  /// Queues the host if it is not queued yet. Returns true once its turn has come, until `leave`.
  [[nodiscard]] bool may_log_in(const std::string& host) {
    const int64_t position = std::ranges::find(hosts_, host) - hosts_.begin();
    if (position == std::ssize(hosts_)) hosts_.push_back(host);
    return position < max_at_once_;
  }

  void leave(const std::string& host) { std::erase(hosts_, host); }

 private:
  int64_t max_at_once_;
  std::vector<std::string> hosts_;
};

}  // namespace edl
