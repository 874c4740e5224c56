#include "core/arrow_module/presence.h"

#include <doctest/doctest.h>

#include "core/base/random.h"

namespace edl::test {
namespace {

struct EncodedLevels {
  std::vector<uint8_t> bytes;
  std::vector<bool> levels;

  void add_header(uint64_t header) {
    for (; header >= 0x80; header >>= 7U) bytes.push_back(header | 0x80U);
    bytes.push_back(header);
  }
};

EncodedLevels random_runs(RandomKey key) {
  EncodedLevels page;
  for (uint64_t number = 0; number < 60; ++number) {
    const RandomKey run = key.with(number);
    const uint64_t length = 1 + run.below(0, run.below(1, 5) == 0 ? 200 : 9);
    const bool is_listed = run.below(2, 2) == 0;
    page.add_header((2 * length) + (is_listed ? 1 : 0));
    if (!is_listed) {
      page.bytes.push_back(run.below(3, 2));
      page.levels.insert(page.levels.end(), length, page.bytes.back() == 1);
      continue;
    }
    for (uint64_t byte = 0; byte < length; ++byte) {
      page.bytes.push_back(run.below(4 + byte, 256));
      for (unsigned bit = 0; bit < 8; ++bit)
        page.levels.push_back(((page.bytes.back() >> bit) & 1U) != 0);
    }
  }
  return page;
}

template <typename Value>
void check_gaps(const Presence& presence, const std::vector<bool>& levels, size_t first) {
  std::vector<Value> packed(presence.records());
  std::vector<Value> expected(presence.records(), -1);
  for (size_t record = 0, present = 0; record < expected.size(); ++record) {
    if (levels[first + record]) packed[present++] = expected[record] = static_cast<Value>(record);
  }
  CHECK((presence.with_nulls<Value>(packed, -1) == expected));
}

bool holds_levels(std::vector<uint8_t> bytes, size_t count) {
  Presence presence(count);
  return BitRuns(bytes).read(count, presence);
}

}  // namespace

TEST_CASE("Parquet's runs of levels put each value at its record, however slices cut them") {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const EncodedLevels page = random_runs(RandomKey(seed));
    BitRuns runs(page.bytes);
    for (size_t first = 0, count = 0; first < page.levels.size(); first += count) {
      count = std::min(1 + RandomKey(seed).below(first, 300), page.levels.size() - first);
      Presence presence(count);
      REQUIRE(runs.read(count / 3, presence));
      REQUIRE(runs.read(count - (count / 3), presence));
      check_gaps<int32_t>(presence, page.levels, first);
      check_gaps<double>(presence, page.levels, first);
      check_gaps<long double>(presence, page.levels, first);  // Too wide for a vector's lanes.
    }
  }
}

TEST_CASE("runs of levels that are cut short or malformed are refused") {
  CHECK(holds_levels({0x03, 0xFF, 0x04, 0x01}, 10));
  CHECK_FALSE(holds_levels({0x03, 0xFF, 0x04, 0x01}, 11));
  CHECK_FALSE(holds_levels({}, 1));
  CHECK_FALSE(holds_levels({0x04}, 1));
  CHECK_FALSE(holds_levels({0x05, 0xFF}, 9));
  CHECK_FALSE(holds_levels({0x04, 0x02}, 1));
  CHECK_FALSE(holds_levels({0x00, 0x01, 0x04, 0x01}, 1));
  CHECK_FALSE(holds_levels({0x82, 0x80, 0x80, 0x80, 0x80, 0x00, 0x01}, 1));
}

}  // namespace edl::test
