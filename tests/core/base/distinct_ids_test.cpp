#include "core/base/distinct_ids.h"

#include <algorithm>

#include <doctest/doctest.h>

#include "core/base/random.h"

namespace edl::test {

TEST_CASE("ids are numbered in order of first appearance, whatever was numbered before") {
  DistinctIds distinct;
  for (uint64_t round = 0; round < 300; ++round) {
    const RandomKey key(round);
    std::vector<uint64_t> ids(key.with("count").below(0, round % 7 == 0 ? 900 : 40));
    for (size_t i = 0; i < ids.size(); ++i) ids[i] = key.below(i, 1 + round);
    const std::optional<uint64_t> skipped = round % 2 == 0 ? std::optional(1) : std::nullopt;
    std::vector<uint64_t> firsts;
    std::vector<uint32_t> expected;
    for (const uint64_t id : ids) {
      const auto number = static_cast<uint32_t>(std::ranges::find(firsts, id) - firsts.begin());
      if (id != skipped && number == firsts.size()) firsts.push_back(id);
      expected.push_back(id == skipped ? DistinctIds::unnumbered : number);
    }

    std::vector<uint32_t> numbers(ids.size());
    const size_t half = ids.size() / 2;
    distinct.begin(ids.size());
    distinct.add(std::span(ids).first(half), std::span(numbers).first(half), skipped);
    distinct.add(std::span(ids).subspan(half), std::span(numbers).subspan(half), skipped);

    CHECK(numbers == expected);
    CHECK(std::ranges::equal(distinct.ids(), firsts));
  }
}

}  // namespace edl::test
