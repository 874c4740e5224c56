#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace edl {

/// Runs numbered tasks on the calling thread (the owner) and on helper threads. Unlike OpenMP, it
/// shares cores well: idle helpers sleep, and the owner never waits for a helper to wake.
/// A given task number tends to run on the same core each time, where its data is still cached.
class ThreadPool {
 public:
  /// `threads` includes the owner's thread, which has the number 0.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  [[nodiscard]] size_t threads() const { return helpers_.size() + 1; }

  using Task = std::function<void(size_t task, int thread)>;

  /// Returns when all tasks have ended. If any task threw, rethrows the first exception.
  void run(size_t tasks, const Task& task);

 private:
  void keep_helpers_off_this_core();
  void help(int thread);  // A helper thread's main loop.
  void take_tasks(int thread);
  void perform(size_t task, int thread);

  /// A queue of tasks. Of n lanes, lane i holds the tasks i, i + n, i + 2n, ... A thread empties
  /// lane c % n, where c is the CPU core that it runs on, and then steals from the other lanes.
  struct alignas(64) Lane {
    std::atomic<int64_t> unclaimed = 0;  // Goes negative when threads find the lane empty.
  };

  std::vector<Lane> lanes_;
  int owners_core_ = -1;
  const Task* task_ = nullptr;
  std::atomic<int64_t> unfinished_ = 0;
  std::atomic<uint32_t> wake_calls_ = 0;  // Sleeping helpers wait on this; raising it wakes them.
  std::atomic<bool> closing_ = false;

  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::vector<std::jthread> helpers_;
};

}  // namespace edl
