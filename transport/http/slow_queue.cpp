// A first-in, first-out pool of threads for HTTP requests that take too long to compute on one of
// the `options.threads` threads that serve connections. A request's work is told the number of its
// thread, and the pool's threads are numbered after those.
#include "transport/http/slow_queue.h"

#include <utility>

namespace edl {

SlowQueue::SlowQueue(const HttpOptions& options) : limits_(options.limits) {
  threads_.reserve(options.threads);
  for (size_t i = 0; i < options.threads; ++i) {
    threads_.emplace_back([this, number = options.threads + i] { serve(number); });
  }
}

SlowQueue::~SlowQueue() {
  const std::scoped_lock lock(mutex_);
  is_closing_ = true;
  changed_.notify_all();
}

// Refuses the work if the queue is full, or its oldest request has waited over `queue_delay`.
void SlowQueue::add(Work work) {
  {
    const auto now = std::chrono::steady_clock::now();
    const std::scoped_lock lock(mutex_);
    if (waiting_.size() >= limits_.waiting_requests ||
        (!waiting_.empty() && now - waiting_.front().since > limits_.queue_delay)) {
      throw overloaded("too many requests are waiting");
    }
    waiting_.push_back({.work = std::move(work), .since = now});
  }
  changed_.notify_one();
}

void SlowQueue::serve(size_t thread) {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return is_closing_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    const Waiting next = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    // A request that has waited over `queue_time` is refused by its own `work`.
    const bool is_overdue = std::chrono::steady_clock::now() - next.since > limits_.queue_time;
    next.work(thread, is_overdue);
  }
}

}  // namespace edl
