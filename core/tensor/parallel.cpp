// Splits a tensor kernel's loop between the calling thread and its own helper threads. Kernels
// follow each other within microseconds, so a helper spins for a moment before it sleeps, unlike
// the threads of a `ThreadPool`.
#include "core/tensor/parallel.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <exception>
#include <thread>
#include <utility>

namespace edl {
namespace {

/// A loop over fewer floats than this takes less time than waking a thread.
constexpr int64_t floats_worth_a_thread = 16384;

thread_local int64_t scope_threads = 1;  // What the innermost ComputeScope allows.
thread_local bool in_parallel_loop = false;

/// A thread, and the one range of a loop that is offered to it.
class alignas(64) Helper {
 public:
  struct Range {
    RangeFunction function = nullptr;
    const void* body = nullptr;  // The loop's type-erased lambda, which `function` calls.
    int64_t begin = 0;
    int64_t end = 0;

    [[nodiscard]] std::exception_ptr run() const noexcept {
      try {
        function(body, begin, end);
        return nullptr;
      } catch (...) {
        return std::current_exception();
      }
    }
  };

  Helper() : thread_([this] { serve(); }) {}
  ~Helper() { announce(State::closing); }
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;

  void offer(const Range& range) {
    range_ = range;
    announce(State::offered);
  }

  /// The offering thread calls this too, so that it never waits for a helper to wake or get a core.
  void run_if_offered() {
    State expected = State::offered;
    if (!state_.compare_exchange_strong(expected, State::running)) return;
    failure_ = range_.run();
    state_.store(State::idle, std::memory_order_release);
  }

  [[nodiscard]] std::exception_ptr finish() {
    for (int spins = 0; state_.load(std::memory_order_acquire) != State::idle; ++spins)
      relax(spins);
    return std::exchange(failure_, nullptr);
  }

 private:
  // NOLINTNEXTLINE(performance-enum-size): a futex has 32 bits.
  enum class State : uint32_t { idle, offered, running, closing };

  static constexpr int spins_before_yield = 64;
  static constexpr int spins_before_sleep = 512;

  /// Yielding hands the core to a thread with work, when threads outnumber cores.
  static void relax(int spins) {
    if (spins < spins_before_yield) {
      __builtin_ia32_pause();
    } else {
      std::this_thread::yield();
    }
  }

  void announce(State state) {
    state_ = state;
    state_.notify_one();
  }

  void serve() {
    const FlushDenormals flush;
    in_parallel_loop = true;
    int spins = 0;
    for (State state = state_; state != State::closing; state = state_) {
      if (state == State::offered) {
        run_if_offered();
        spins = 0;
      } else if (spins < spins_before_sleep) {
        relax(spins++);
      } else {
        state_.wait(state);
        spins = 0;
      }
    }
  }

  std::atomic<State> state_ = State::idle;
  Range range_;
  std::exception_ptr failure_;
  std::jthread thread_;  // Last, so that it ends before the fields that it reads.
};

std::deque<Helper>& own_helpers() {
  thread_local std::deque<Helper> helpers;
  return helpers;
}

}  // namespace

ComputeScope::ComputeScope(int threads) : outer_threads_(scope_threads) {
  while (!in_parallel_loop && std::ssize(own_helpers()) + 1 < threads) own_helpers().emplace_back();
  scope_threads = std::max(1, threads);
}

ComputeScope::~ComputeScope() { scope_threads = outer_threads_; }

int64_t compute_threads() { return in_parallel_loop ? 1 : scope_threads; }

// Splits a loop over `count` items, each of which touches about `floats_each` floats.
void run_in_parts(int64_t count, int64_t floats_each, RangeFunction function, const void* body) {
  const int64_t parts =
      std::min({compute_threads(), count, count * floats_each / floats_worth_a_thread});
  if (parts <= 1) {
    function(body, 0, count);
    return;
  }
  const auto range = [&](int64_t part) {
    return Helper::Range{function, body, count * part / parts, count * (part + 1) / parts};
  };
  std::deque<Helper>& helpers = own_helpers();
  in_parallel_loop = true;
  for (int64_t part = 1; part < parts; ++part) helpers[part - 1].offer(range(part));
  std::exception_ptr failure = range(0).run();
  for (int64_t part = parts - 1; part > 0; --part) helpers[part - 1].run_if_offered();
  for (int64_t part = 1; part < parts; ++part) {
    const std::exception_ptr later = helpers[part - 1].finish();
    if (!failure) failure = later;
  }
  in_parallel_loop = false;
  if (failure) std::rethrow_exception(failure);
}

}  // namespace edl
