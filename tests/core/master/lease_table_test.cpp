#include "core/master/lease_table.h"

#include <doctest/doctest.h>

namespace edl {
namespace {

using Spans = std::vector<std::pair<int64_t, int64_t>>;

constexpr NodeId first_worker{2};
constexpr NodeId second_worker{3};
constexpr LeaseTable::Offer runs_of_ten{.limit = 1000, .run_length = 10};

Spans spans_of(const LeaseTable& table, NodeId worker) {
  Spans spans;
  for (const wire::RangeLease& run : table.runs_of(worker))
    spans.emplace_back(run.first(), run.end());
  return spans;
}

wire::RangeLease as_far_as(wire::RangeLease run, int64_t minibatch) {
  run.set_first(minibatch);
  return run;
}

}  // namespace

TEST_CASE("each worker is lent one run before any gets its second, and none gets a third") {
  LeaseTable table;
  table.open(100);
  table.lend({first_worker, second_worker}, runs_of_ten);
  CHECK(spans_of(table, first_worker) == Spans{{100, 110}, {120, 130}});
  CHECK(spans_of(table, second_worker) == Spans{{110, 120}, {130, 140}});
  CHECK(table.take_changed_workers() == std::set{first_worker, second_worker});

  table.lend({first_worker, second_worker}, runs_of_ten);
  CHECK(table.leased_end() == 140);
  CHECK(table.take_changed_workers().empty());
}

TEST_CASE("nothing past the limit is lent, and runs shrink towards it unless tapering is off") {
  LeaseTable table;
  table.lend({first_worker}, {.limit = 12, .run_length = 10});
  CHECK(spans_of(table, first_worker) == Spans{{0, 6}, {6, 9}});

  table.open(0);
  table.lend({first_worker, second_worker}, {.limit = 12, .run_length = 10, .taper = false});
  CHECK(spans_of(table, first_worker) == Spans{{0, 10}});
  CHECK(spans_of(table, second_worker) == Spans{{10, 12}});
}

TEST_CASE("what a lost worker had left is lent again before anything new") {
  LeaseTable table;
  table.lend({first_worker}, runs_of_ten);
  const wire::RangeLease lost = table.runs_of(first_worker).at(0);
  CHECK_FALSE(table.record_progress(first_worker, as_far_as(lost, 4)));

  table.lend({second_worker}, runs_of_ten);
  CHECK(spans_of(table, second_worker) == Spans{{4, 10}, {10, 20}});
  CHECK(spans_of(table, first_worker).empty());

  SUBCASE("and its late report changes nothing") {
    CHECK_FALSE(table.record_progress(first_worker, as_far_as(lost, 10)));
    CHECK_FALSE(table.record_progress(second_worker, as_far_as(lost, 10)));
    CHECK(spans_of(table, second_worker) == Spans{{4, 10}, {10, 20}});
  }
}

TEST_CASE("an overtaken report does not move a run back, and a repeated one finishes it once") {
  LeaseTable table;
  table.lend({first_worker}, runs_of_ten);
  const wire::RangeLease run = table.runs_of(first_worker).at(0);

  table.record_progress(first_worker, as_far_as(run, 7));
  table.record_progress(first_worker, as_far_as(run, 3));
  CHECK(spans_of(table, first_worker) == Spans{{7, 10}, {10, 20}});

  CHECK(table.record_progress(first_worker, as_far_as(run, 10)));
  CHECK_FALSE(table.record_progress(first_worker, as_far_as(run, 10)));
  CHECK(spans_of(table, first_worker) == Spans{{10, 20}});
}

TEST_CASE("a report from before the table was opened again does not touch the new runs") {
  LeaseTable table;
  table.lend({first_worker}, runs_of_ten);
  const wire::RangeLease old = table.runs_of(first_worker).at(0);
  table.open(0);
  table.lend({first_worker}, runs_of_ten);
  CHECK_FALSE(table.record_progress(first_worker, as_far_as(old, 10)));
  CHECK(spans_of(table, first_worker) == Spans{{0, 10}, {10, 20}});
}

TEST_CASE("a brief run takes a tenth of a second, within its bounds") {
  CHECK(default_run_length(0.0125, 64) == 8);
  CHECK(default_run_length(1e-9, 64) == 64);
  CHECK(default_run_length(5, 64) == 1);
  CHECK(default_run_length(0, 64) == 1);
}

}  // namespace edl
