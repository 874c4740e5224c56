// The threads that answer slow HTTP requests: those that take too long to compute on a thread that
// serves connections. Requests are taken in the order of their arrival.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "transport/http/http_server.h"

namespace edl {

class SlowQueue {
 public:
  /// Answers one request. `is_overdue` means that the request has waited longer than
  /// `options.limits` allows, and should be refused.
  using Work = std::function<void(size_t thread, bool is_overdue)>;

  /// Work's `thread` counts from `options.threads`, after the threads that serve connections.
  explicit SlowQueue(const HttpOptions& options);
  /// All added work must have finished.
  ~SlowQueue();

  /// Throws an HttpRefusal if too many requests are waiting, or the oldest has waited too long.
  void add(Work work);

 private:
  struct Waiting {
    Work work;
    std::chrono::steady_clock::time_point since;
  };

  void serve(size_t thread);

  HttpLimits limits_;
  std::mutex mutex_;  // Guards `waiting_` and `is_closing_`.
  std::condition_variable changed_;
  std::deque<Waiting> waiting_;
  bool is_closing_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace edl
