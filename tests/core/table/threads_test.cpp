#include <atomic>
#include <thread>

#include <doctest/doctest.h>

#include "core/table/table_set.h"

namespace edl {
namespace {

/// The rows after some steps of two overlapping gradients. Tables 0 and 2 have the same ids.
std::vector<float> rows_after_steps(ThreadPool* pool) {
  constexpr uint32_t count = 1000;
  const Initializer drawn{Initializer::Kind::uniform, 1};
  const std::vector<TableSpec> specs = {
      {"a", 16, drawn}, {"b", 3, drawn}, {"c", 1, drawn}, {"d", 8, drawn}};
  Problems problems;
  TableSet tables(specs, read_optimization({}, {}, problems).tables.optimizer, 1, pool);
  const std::vector<uint32_t> counts(specs.size(), count);
  const auto ids_from = [](uint64_t first) {
    std::vector<uint64_t> ids;
    for (const uint64_t stride : {1, 2, 1, 3}) {
      for (uint64_t i = 0; i < count; ++i) ids.push_back(first + (i * stride));
    }
    return ids;
  };

  std::vector<float> rows(size_t{count} * (16 + 3 + 1 + 8));
  for (int64_t step = 1; step <= 30; ++step) {
    const std::vector<uint64_t> one = ids_from(step * 60);
    const std::vector<uint64_t> other = ids_from(step * 6);
    tables.read({one, counts}, {}, rows);
    const std::vector<RowGradient> gradients = {{{one, counts}, rows, 0.75F},
                                                {{other, counts}, rows, 0.25F}};
    tables.apply(gradients, {.count = step, .learning_rate = 0.1F}, step);
  }
  tables.read({ids_from(600), counts}, {}, rows);
  return rows;
}

}  // namespace

TEST_CASE("threads change no bit of the tables") {
  ThreadPool pool(3);
  CHECK(rows_after_steps(&pool) == rows_after_steps(nullptr));
}

// ThreadSanitizer reports a race here unless a lock orders the writer's reads before the step.
TEST_CASE("a step may start immediately after a writer releases its snapshot") {
  Problems problems;
  TableSet tables({{"a", 1, {}}}, read_optimization({}, {}, problems).tables.optimizer, 1);
  const std::vector<uint64_t> ids = {7};
  const std::vector<uint32_t> counts = {1};
  const std::vector<float> gradient = {1};
  const auto step = [&](int64_t version) {
    const RowGradient one{{ids, counts}, gradient};
    tables.apply({&one, 1}, {.count = version, .learning_rate = 1}, version);
  };
  step(1);

  RowBatch written;
  std::atomic<bool> let_go = false;
  std::thread writer([&, snapshot = tables.snapshot()]() mutable {
    written = snapshot->take(0, 1);
    snapshot.reset();
    let_go.store(true, std::memory_order_relaxed);
  });
  while (!let_go.load(std::memory_order_relaxed)) std::this_thread::yield();
  step(2);
  writer.join();
  CHECK(written.versions == std::vector<int64_t>{1});
}

}  // namespace edl
