// Runs numbered tasks on the calling thread (the owner) and on helper threads. Of n lanes (task
// queues), lane i holds the tasks i, i + n, i + 2n, ... A thread on CPU core c empties lane
// c % n, and then steals from the other lanes. Raising `wake_calls_` wakes the helpers.
#include "core/base/thread_pool.h"

#include <algorithm>
#include <utility>

#include <pthread.h>
#include <sched.h>

namespace edl {

ThreadPool::ThreadPool(int threads) : lanes_(threads) {
  for (int thread = 1; thread < threads; ++thread) {
    helpers_.emplace_back([this, thread] { help(thread); });
  }
}

ThreadPool::~ThreadPool() {
  closing_ = true;
  ++wake_calls_;
  wake_calls_.notify_all();
}

void ThreadPool::run(size_t tasks, const Task& task) {
  task_ = &task;
  unfinished_ = static_cast<int64_t>(tasks);
  for (size_t lane = 0; lane < lanes_.size(); ++lane) {
    lanes_[lane].unclaimed =
        static_cast<int64_t>((tasks + lanes_.size() - 1 - lane) / lanes_.size());
  }
  if (tasks > 1 && !helpers_.empty()) {
    keep_helpers_off_this_core();
    ++wake_calls_;
    wake_calls_.notify_all();
  }
  take_tasks(0);
  while (unfinished_ > 0) std::this_thread::yield();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

// Worker processes that spin-wait make their cores look busy, so Linux would often wake a helper on
// the owner's core, where it adds no speed. The affinity is a hint, so errors are ignored.
void ThreadPool::keep_helpers_off_this_core() {
  const int core = ::sched_getcpu();
  if (core < 0 || core == std::exchange(owners_core_, core)) return;
  cpu_set_t others;
  if (::sched_getaffinity(0, sizeof others, &others) != 0) return;
  CPU_CLR(core, &others);
  for (std::jthread& helper : helpers_) {
    ::pthread_setaffinity_np(helper.native_handle(), sizeof others, &others);
  }
}

void ThreadPool::help(int thread) {
  for (uint32_t calls_seen = 0; !closing_; take_tasks(thread)) {
    wake_calls_.wait(calls_seen);
    calls_seen = wake_calls_;
  }
}

void ThreadPool::take_tasks(int thread) {
  const size_t core = std::max(0, ::sched_getcpu());
  for (size_t turn = 0; turn < lanes_.size(); ++turn) {
    const size_t lane = (core + turn) % lanes_.size();
    std::atomic<int64_t>& unclaimed = lanes_[lane].unclaimed;
    for (int64_t position = --unclaimed; position >= 0; position = --unclaimed) {
      perform((position * lanes_.size()) + lane, thread);
    }
  }
}

void ThreadPool::perform(size_t task, int thread) {
  try {
    (*task_)(task, thread);
  } catch (...) {
    const std::scoped_lock lock(failure_mutex_);
    if (!failure_) failure_ = std::current_exception();
  }
  --unfinished_;
}

}  // namespace edl
