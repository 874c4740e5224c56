// The threads that answer slow requests, in their order of arrival.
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
  /// A task gets its thread's number, and whether it has waited so long that it should be refused.
  using Work = std::function<void(size_t thread, bool is_overdue)>;

  /// The threads are numbered from `options.threads` on.
  explicit SlowQueue(const HttpOptions& options);
  /// No work may be left.
  ~SlowQueue();

  /// Throws an HttpRefusal when too much is waiting.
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
