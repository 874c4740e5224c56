#include "core/tensor/parallel.h"

#include <algorithm>
#include <atomic>
#include <limits>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <doctest/doctest.h>

namespace edl::test {
namespace {

constexpr int64_t worth_any_threads = 1 << 20;

/// Runs `body(item)` on as many threads as there are items, all at the same time.
template <typename Body>
void on_separate_threads(int threads, const Body& body) {
  const ComputeScope scope(threads);
  std::atomic<int> arrived = 0;
  parallel_each(threads, worth_any_threads, [&](int64_t item) {
    ++arrived;
    while (arrived < threads) std::this_thread::yield();
    body(item);
  });
}

TEST_CASE("a loop visits each item once, while other threads run loops of their own") {
  constexpr int loops = 200;
  std::vector<std::vector<int>> visits(4, std::vector<int>(101));
  {
    std::vector<std::jthread> callers;
    callers.reserve(4);
    for (int caller = 0; caller < 4; ++caller) {
      callers.emplace_back([&visits, caller] {
        for (int loop = 0; loop < loops; ++loop) {
          const ComputeScope scope(1 + ((caller + loop) % 7));
          parallel_each(101, worth_any_threads, [&](int64_t item) { ++visits[caller][item]; });
        }
      });
    }
  }

  for (const std::vector<int>& counts : visits) CHECK(std::ranges::count(counts, loops) == 101);
}

TEST_CASE("a loop within a shared loop stays on its thread, even in a scope of its own") {
  std::vector<int> ranges(3);

  on_separate_threads(3, [&](int64_t item) {
    const ComputeScope inner(4);
    parallel_for(100, worth_any_threads, [&](int64_t, int64_t) { ++ranges[item]; });
  });

  CHECK(ranges == std::vector{1, 1, 1});
}

TEST_CASE("every thread of a loop treats denormal numbers as zeros") {
  std::vector<float> halves(3, 1);

  on_separate_threads(3, [&](int64_t item) {
    const volatile float least = std::numeric_limits<float>::min();
    halves[item] = least / 2;
  });

  CHECK(halves == std::vector<float>(3, 0));
}

TEST_CASE("the caller gets the exception of the earliest range, and can run loops afterwards") {
  const auto fail = [](int64_t item) {
    if (item > 0) throw std::runtime_error(std::to_string(item));
  };

  CHECK_THROWS_WITH(on_separate_threads(3, fail), "1");
  CHECK_NOTHROW(on_separate_threads(3, [](int64_t) {}));
}

TEST_CASE("a scope's threads end with it") {
  const ComputeScope outer(2);
  {
    const ComputeScope inner(5);
  }

  CHECK(compute_threads() == 2);
}

}  // namespace
}  // namespace edl::test
