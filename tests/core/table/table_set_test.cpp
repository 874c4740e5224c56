#include "core/table/table_set.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <thread>

#include <doctest/doctest.h>

namespace edl {
namespace {

using Ids = std::vector<uint64_t>;
using Floats = std::vector<float>;

constexpr Initializer small_uniform{.kind = Initializer::Kind::uniform, .scale = 0.05F};

std::shared_ptr<const Optimizer> adagrad() {
  Problems problems;
  return read_optimization(config::parse_value("{name='adagrad', initial_accumulator_value=0.5}"),
                           config::parse_value("{}"), problems)
      .tables.optimizer;
}

/// One table, driven step by step.
struct OneTable {
  explicit OneTable(TableSpec spec = {.name = "t", .dim = 3, .initializer = small_uniform},
                    uint64_t seed = 1)
      : dim(spec.dim), tables({std::move(spec)}, adagrad(), seed) {}

  [[nodiscard]] Floats read(const Ids& ids, RowReadOptions how = {}) const {
    const std::vector<uint32_t> counts = {static_cast<uint32_t>(ids.size())};
    Floats rows(ids.size() * dim, NAN);
    tables.read({ids, counts}, how, rows);
    return rows;
  }

  void step(const Ids& ids, float gradient = 1) {
    const std::vector<uint32_t> counts = {static_cast<uint32_t>(ids.size())};
    ++version;
    tables.apply({ids, counts}, Floats(ids.size() * dim, gradient), {version, 0.1F}, version);
  }

  [[nodiscard]] int64_t rows() const { return tables.row_counts().front(); }

  int64_t dim;
  TableSet tables;
  int64_t version = 0;
};

Ids id_range(uint64_t first, size_t count) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

RowBatch take_everything(TableSnapshot& snapshot) { return snapshot.take(0, int64_t{1} << 40U); }

TEST_CASE("reading an unseen id gives its initial value or zeros, and stores nothing") {
  const OneTable table;
  const Floats initial = table.read({7});
  CHECK(std::ranges::all_of(initial, [](float x) { return x != 0 && std::abs(x) <= 0.05F; }));
  CHECK(table.read({7}, {.unseen_zeros = true}) == Floats(3, 0));
  CHECK(table.rows() == 0);
}

TEST_CASE("an initial value depends on the seed, the table and the id, and on nothing else") {
  OneTable table;
  const Floats initial = table.read({7});
  CHECK(table.read({8}) != initial);
  CHECK(OneTable({.name = "u", .dim = 3, .initializer = small_uniform}).read({7}) != initial);
  CHECK(OneTable({.name = "t", .dim = 3, .initializer = small_uniform}, 2).read({7}) != initial);
  table.step({1, 2, 3});
  CHECK(table.read({7}) == initial);
}

TEST_CASE("a new row starts from its initial value and the optimizer's initial state") {
  OneTable table;
  const Floats initial = table.read({7});
  table.step({7}, 2);
  table.step({7}, 2);
  const double moved = (0.1 * 2 / std::sqrt(4.5)) + (0.1 * 2 / std::sqrt(8.5));
  CHECK(table.read({7})[1] == doctest::Approx(initial[1] - moved));
  CHECK(table.rows() == 1);
}

TEST_CASE("ids that a float or a double would merge stay apart") {
  for (const uint64_t id : {(1ULL << 24U) + 1, (1ULL << 53U) + 1, ~0ULL}) {
    OneTable table;
    table.step({id});
    CHECK(table.read({id - 1, id + 1}, {.unseen_zeros = true}) == Floats(6, 0));
    table.step({id - 1, id, id + 1});
    CHECK(take_everything(*table.tables.snapshot()).ids == Ids{id, id - 1, id + 1});
  }
}

TEST_CASE("the previous version has the old values, and lacks the rows that the step made") {
  OneTable table;
  table.step({1, 2});
  const Ids ids = {1, 2, 3, 4};
  const Floats training = table.read(ids);
  const Floats scoring = table.read(ids, {.unseen_zeros = true});
  table.step({3, 2});
  CHECK(table.read(ids) != training);
  CHECK(table.read(ids, {.previous = true}) == training);
  CHECK(table.read(ids, {.previous = true, .unseen_zeros = true}) == scoring);
}

TEST_CASE("after a step with no ids the previous version equals the current one") {
  OneTable table;
  table.step({1, 2});
  SUBCASE("with a count of zero") { table.step({}); }
  SUBCASE("with no counts") { table.tables.apply({}, {}, {}, 2); }
  CHECK(table.read({1, 2}, {.previous = true}) == table.read({1, 2}));
}

TEST_CASE("tables keep their own rows, and a frozen one is left alone") {
  TableSet tables(
      {{.name = "a", .dim = 1}, {.name = "b", .dim = 2, .frozen = true}, {.name = "c", .dim = 1}},
      adagrad(), 0);
  const Ids ids = {5, 5, 6, 5};
  const std::vector<uint32_t> counts = {1, 1, 2};
  tables.apply({ids, counts}, Floats{1, 9, 9, 0, -1}, {1, 0.1F}, 1);
  Floats rows(5);
  tables.read({ids, counts}, {}, rows);
  CHECK(rows[0] < 0);
  CHECK(rows == Floats{rows[0], 0, 0, 0, -rows[0]});
  CHECK(tables.row_counts() == std::vector<int64_t>{1, 0, 2});
}

TEST_CASE("tables that get the same ids read as each would alone, even after their ids diverge") {
  const std::vector<TableSpec> specs = {{"a", 1, small_uniform}, {"b", 1, small_uniform}};
  TableSet both(specs, adagrad(), 1);
  OneTable first(specs[0]);
  OneTable second(specs[1]);
  const std::vector<uint32_t> counts = {2, 2};
  for (const Ids& ids : {Ids{1, 2, 1, 2}, Ids{2, 3, 2, 3}, Ids{4, 5, 5, 4}, Ids{5, 1, 5, 1}}) {
    first.step({ids[0], ids[1]});
    second.step({ids[2], ids[3]});
    both.apply({ids, counts}, Floats(4, 1), {first.version, 0.1F}, first.version);

    Floats rows(4);
    both.read({Ids{2, 5, 2, 5}, counts}, {}, rows);
    CHECK(Floats{rows[0], rows[1]} == first.read({2, 5}));
    CHECK(Floats{rows[2], rows[3]} == second.read({2, 5}));
  }
}

TEST_CASE("every row survives the splits of the index, at a bounded cost in memory") {
  OneTable table({.name = "t", .dim = 16});
  constexpr size_t steps = 30;
  constexpr size_t per_step = 10'000;
  Floats expected;
  for (size_t step = 0; step < steps; ++step) {
    const Ids ids = id_range(step * per_step, per_step);
    table.step(ids, static_cast<float>(step + 1) / 16);
    expected.resize(expected.size() + (per_step * 16), table.read({ids.front()}).front());
  }
  CHECK(table.rows() == steps * per_step);
  CHECK((table.read(id_range(0, steps * per_step)) == expected));
  CHECK(table.tables.bytes() <= 190 * table.rows());
}

TEST_CASE("a small table is cheap") {
  OneTable table;
  CHECK(table.tables.bytes() == 0);
  table.step({1, 2, 3});
  CHECK(table.tables.bytes() < 1024);
}

TEST_CASE("inserting leaves out an id that has a row, and reports it") {
  OneTable table({.name = "t", .dim = 1});
  CHECK(table.tables.insert(0, {.ids = {4, 5, 4}, .weights = {1, 2, 3}}) == 4);
  CHECK(table.read({4, 5}) == Floats{1, 2});
}

TEST_CASE("a snapshot keeps weights, state and versions while steps go on, and outlives them") {
  auto table = std::make_unique<OneTable>();
  table->step({1, 2});
  table->step({2});
  const Floats before = table->read({1, 2});
  const auto snapshot = table->tables.snapshot();
  table->step({2, 3});
  table->step(id_range(0, 10'000));
  table.reset();

  const RowBatch rows = take_everything(*snapshot);
  CHECK(rows.ids == Ids{1, 2});
  CHECK(rows.versions == std::vector<int64_t>{1, 2});
  CHECK(rows.weights == before);
  CHECK(rows.state_variables == std::vector<Floats>{{1.5, 1.5, 1.5, 2.5, 2.5, 2.5}});
}

TEST_CASE("a snapshot fills up with copies of changed rows only, until they are freed") {
  OneTable table;
  table.step(id_range(0, 20'000));
  auto snapshot = table.tables.snapshot(100'000);
  for (int repeat = 0; repeat < 100; ++repeat) table.step({0, 5'000, 10'000, 15'000, 19'000});
  table.step(id_range(20'000, 20'000));
  CHECK_FALSE(table.tables.snapshot_is_full());
  table.step(id_range(0, 20'000));
  CHECK(table.tables.snapshot_is_full());

  SUBCASE("by the writer") { CHECK(take_everything(*snapshot).ids.size() == 20'000); }
  SUBCASE("by a writer that gives up") { snapshot->abandon(); }
  SUBCASE("with the snapshot") { snapshot.reset(); }
  table.step(id_range(0, 20'000));
  CHECK_FALSE(table.tables.snapshot_is_full());
}

TEST_CASE("a writer thread sees one moment while another thread trains") {
  OneTable table;
  constexpr size_t rows = 60'000;
  table.step(id_range(0, rows));
  const Floats before = table.read(id_range(0, rows));
  const auto snapshot = table.tables.snapshot();

  std::atomic<int> steps = 0;
  std::atomic<bool> written = false;
  Floats seen;
  std::thread writer([&] {
    for (int slab = 0; seen.size() < before.size(); ++slab) {
      while (steps <= slab) std::this_thread::yield();
      const Floats weights = snapshot->take(0, 1).weights;
      seen.insert(seen.end(), weights.begin(), weights.end());
    }
    written = true;
  });
  for (; !written; ++steps) {
    Ids scattered;
    for (uint64_t id = steps % 97; id < rows + 1000; id += 97) scattered.push_back(id);
    table.step(scattered);
  }
  writer.join();
  CHECK((seen == before));
}

}  // namespace
}  // namespace edl
