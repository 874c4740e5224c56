#include "core/store/order.h"

#include <algorithm>
#include <set>

#include <doctest/doctest.h>

#include "core/store/minibatch_order.h"

namespace edl {
namespace {

std::vector<int64_t> whole_shuffle(int64_t records, uint64_t seed) {
  std::vector<int64_t> numbers(records);
  shuffled_numbers(records, RandomKey(seed), 0, numbers);
  return numbers;
}

bool has_each_once(const std::vector<int64_t>& numbers) {
  std::vector<char> seen(numbers.size());
  for (const int64_t number : numbers) seen.at(number) = 1;
  return std::ranges::count(seen, 0) == 0;
}

}  // namespace

TEST_CASE("a shuffle has every record once, for any count") {
  for (int64_t records = 1; records < 200; ++records)
    CHECK(has_each_once(whole_shuffle(records, 7)));
  CHECK(whole_shuffle(100, 1) != whole_shuffle(100, 2));
}

TEST_CASE("a shuffle of few records reaches all their orders") {
  std::set<std::vector<int64_t>> orders;
  for (uint64_t seed = 0; seed < 500; ++seed) orders.insert(whole_shuffle(4, seed));
  CHECK(orders.size() == 24);
}

TEST_CASE("a shuffle of many records reads whole blocks in each window, and mixes a sorted file") {
  constexpr int64_t records = shuffle_window_records + 777;
  const std::vector<int64_t> numbers = whole_shuffle(records, 3);
  CHECK(has_each_once(numbers));

  std::vector<char> touched(1 + (records / shuffle_block_records));
  for (int64_t i = 0; i < records / 2; ++i) touched[numbers[i] / shuffle_block_records] = 1;
  CHECK(std::ranges::count(touched, 1) <= 2 + (records / 2 / shuffle_block_records));

  for (int64_t first = 0; first + 1000 <= records; first += 100'000) {
    const auto early = std::ranges::count_if(std::span(numbers).subspan(first, 1000),
                                             [](int64_t number) { return number < records / 2; });
    CHECK(std::abs(early - 500) < 80);
  }
}

TEST_CASE("held-out and training records are in order, and are all the records between them") {
  for (int64_t total = 2; total < 40; ++total) {
    for (int64_t held = 1; held < total; ++held) {
      std::vector<int64_t> numbers;
      for (const bool takes_held : {false, true}) {
        const Selection part{
            .total = total, .held_out = held, .selects_held_out = takes_held, .seed = 5};
        for (int64_t i = 0; i < part.size(); ++i) numbers.push_back(part(i));
        REQUIRE(std::is_sorted(numbers.end() - part.size(), numbers.end()));
      }
      REQUIRE(has_each_once(numbers));
    }
  }
}

TEST_CASE("unshuffled minibatches are runs of records, and only the last is short") {
  MinibatchOrder order({.total = 14}, {.minibatch_size = 4}, false);
  CHECK(std::ranges::equal(order.records(0, 1), std::vector{4, 5, 6, 7}));
  CHECK(std::ranges::equal(order.records(9, 3), std::vector{12, 13}));
  CHECK_FALSE(order.has(4));
}

}  // namespace edl
