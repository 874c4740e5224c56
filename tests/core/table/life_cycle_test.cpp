// Admission and expiry in one shard's memory.
#include <map>
#include <numeric>
#include <utility>

#include <doctest/doctest.h>

#include "core/table/table_set.h"

namespace edl {
namespace {

/// A table whose rows have one weight. That starts at 100, and each step that trains it adds 1.
struct LivingTable {
  explicit LivingTable(LifeCycle life_cycle, bool frozen = false)
      : tables({{.name = "t",
                 .dim = 1,
                 .initializer = {.scale = 100},
                 .frozen = frozen,
                 .life_cycle = life_cycle}},
               plain_sgd(), 0) {}

  static std::shared_ptr<const Optimizer> plain_sgd() {
    Problems problems;
    return read_optimization(config::parse_value("{name='sgd'}"), config::parse_value("{}"),
                             problems)
        .tables.optimizer;
  }

  /// Each id has its number of occurrences.
  void step(const std::map<uint64_t, uint32_t>& minibatch) {
    TableIds ids{.counts = {static_cast<uint32_t>(minibatch.size())}};
    for (const auto& [id, occurrences] : minibatch) {
      ids.ids.push_back(id);
      ids.occurrences.push_back(occurrences);
    }
    const std::vector<float> values(minibatch.size(), -1);
    const RowGradient only{
        .request = {ids.ids, ids.counts}, .rows = values, .occurrences = ids.occurrences};
    ++version;
    tables.apply({&only, 1}, {version, 1}, version);
  }

  [[nodiscard]] float weight(uint64_t id, RowReadOptions how = {}) const {
    const uint32_t count = 1;
    float value = -1;
    tables.read({{&id, 1}, {&count, 1}}, how, {&value, 1});
    return value;
  }

  [[nodiscard]] int64_t count(RowKind kind) const { return tables.row_counts(kind).front(); }

  TableSet tables;
  int64_t version = 0;
};

TEST_CASE("an id reads as zeros until its occurrences reach min_count, and is then trained") {
  LivingTable table({.min_count = 3});
  CHECK(table.weight(1) == 0);
  table.step({{1, 2}, {2, 3}});
  CHECK(table.weight(1) == 0);
  CHECK(table.weight(2) == 101);
  CHECK(table.count(RowKind::waiting) == 1);
  table.step({{1, 1}, {2, 1}});
  CHECK(table.weight(1) == 101);
  CHECK(table.weight(1, {.previous = true}) == 0);
  CHECK(table.weight(2) == 102);
  CHECK(table.count(RowKind::waiting) == 0);
}

TEST_CASE("a row is dropped by exactly the step that makes it unused for expire_after_steps") {
  for (const int64_t steps : {1, 3, 1500}) {
    CAPTURE(steps);
    LivingTable table({.expire_after_steps = steps});
    table.step({{1, 1}, {2, 1}});
    table.step({{2, 1}});
    while (table.version <= steps) {
      REQUIRE(table.count(RowKind::row) == 2);
      table.step({});
    }
    CHECK(table.weight(1, {.unseen_zeros = true}) == 0);
    CHECK(table.weight(1, {.previous = true}) == 101);
    CHECK(table.weight(2) == 102);
    table.step({{1, 1}});
    CHECK(table.weight(1) == 101);
    CHECK(table.weight(2, {.unseen_zeros = true}) == 0);
    CHECK(table.tables.expired_counts().front() == 2);
  }
}

TEST_CASE("a waiting id's count expires, and an expired row must be earned again") {
  LivingTable table({.min_count = 2, .expire_after_steps = 2});
  table.step({{1, 1}, {2, 2}});
  table.step({});
  table.step({});
  CHECK(table.count(RowKind::waiting) == 0);
  table.step({{1, 1}, {2, 1}});
  CHECK(table.count(RowKind::row) == 0);
  CHECK(table.count(RowKind::waiting) == 2);
}

TEST_CASE("a frozen table neither admits ids nor drops rows") {
  LivingTable table({.min_count = 2, .expire_after_steps = 1}, /*frozen=*/true);
  REQUIRE_FALSE(table.tables.insert(0, {.ids = {1}, .weights = {7}}));
  table.step({{2, 5}});
  table.step({});
  CHECK(table.weight(1) == 7);
  CHECK(table.count(RowKind::row) == 1);
}

TEST_CASE("memory levels off over a stream of new ids, and every live row is still found") {
  LivingTable table({.min_count = 2, .expire_after_steps = 10});
  constexpr uint64_t per_step = 200;
  int64_t level = 0;
  for (uint64_t step = 0; step < 300; ++step) {
    std::map<uint64_t, uint32_t> minibatch;
    for (uint64_t i = 0; i < per_step; ++i) minibatch[(step * per_step) + i] = 1 + (i % 2);
    table.step(minibatch);
    if (step == 30) level = table.tables.bytes();
  }
  CHECK(table.tables.bytes() == level);
  int64_t wrong = 0;
  for (uint64_t id = 280 * per_step; id < 300 * per_step; ++id) {
    const bool is_live = id % 2 == 1 && id >= 290 * per_step;
    if (table.weight(id) != (is_live ? 101.0F : 0.0F)) ++wrong;
  }
  CHECK(wrong == 0);
}

TEST_CASE("a snapshot keeps the rows and counts whose places other ids take later") {
  LivingTable table({.min_count = 2, .expire_after_steps = 1});
  table.step({{1, 2}, {2, 1}, {8, 2}});
  table.step({{1, 1}, {3, 1}});
  const auto snapshot = table.tables.snapshot();
  for (uint64_t id = 10; id < 30; id += 4) table.step({{id, 2}, {id + 1, 2}, {id + 2, 1}});

  const RowBatch rows = snapshot->take(0, 1000);
  CHECK(rows.ids == std::vector<uint64_t>{1});
  CHECK(rows.weights == std::vector<float>{102});
  CHECK(snapshot->take(0, 1000, RowKind::waiting).ids == std::vector<uint64_t>{3});
}

TEST_CASE("an index that is as full as it gets finds the other ids after each removal") {
  constexpr size_t count = 255;  // One more would double its 64 lines.
  std::vector<uint64_t> ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  std::vector<int64_t> rows(count, RowIndex::absent);
  RowIndex index;
  index.insert(ids, rows);
  std::vector<int64_t> found(count);
  for (uint64_t next = count; next < 3000; ++next) {
    const size_t place = mix_bits(next) % count;
    index.erase(ids[place]);
    const int64_t freed = std::exchange(rows[place], RowIndex::absent);
    index.find(ids, found);
    REQUIRE((found == rows));
    ids[place] = next;
    index.insert(ids, rows);
    REQUIRE(rows[place] == freed);
  }
}

}  // namespace
}  // namespace edl
