#include "core/base/thread_pool.h"

#include <algorithm>
#include <stdexcept>

#include <doctest/doctest.h>

namespace edl {

TEST_CASE("a team runs each task once, over many calls") {
  ThreadPool pool(4);
  for (size_t round = 0; round < 3000; ++round) {
    std::vector<int> runs(round % 17);
    pool.run(runs.size(), [&](size_t task, int /*thread*/) { ++runs.at(task); });
    REQUIRE(std::ranges::count(runs, 1) == std::ssize(runs));
  }
}

TEST_CASE("a helper takes part, and what it throws reaches the owner") {
  ThreadPool pool(2);
  std::atomic<bool> helped = false;
  const auto task = [&](size_t /*task*/, int thread) {
    if (thread == 0) {
      helped.wait(false);
      return;
    }
    helped = true;
    helped.notify_all();
    throw std::runtime_error("from the helper");
  };

  CHECK_THROWS_WITH(pool.run(2, task), "from the helper");
  CHECK_NOTHROW(pool.run(2, [](size_t /*task*/, int /*thread*/) {}));
}

}  // namespace edl
