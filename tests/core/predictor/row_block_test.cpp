#include "core/predictor/row_block.h"

#include <array>
#include <vector>

#include <doctest/doctest.h>

namespace edl::test {
namespace {

/// The first `count` ids whose hashes start with the same `bits` bits as `start` does.
std::vector<uint64_t> ids_that_collide(size_t count, unsigned bits, uint64_t start) {
  std::vector<uint64_t> ids;
  for (uint64_t id = 0; ids.size() < count; ++id) {
    if (bits == 0 || (mix_bits(id) ^ start) >> (64 - bits) == 0) ids.push_back(id);
  }
  return ids;
}

/// A block gets every second id, with its position in `ids` as its weight.
void check_finds_only_its_own(const std::vector<uint64_t>& ids) {
  RowList rows(/*dim=*/1, /*has_versions=*/false);
  for (size_t i = 1; i < ids.size(); i += 2) rows.add(ids[i], 0, std::array{static_cast<float>(i)});
  const RowBlock block = RowBlock::sorted(rows);
  for (size_t i = 0; i < ids.size(); ++i) {
    const std::optional<size_t> row = block.find(ids[i]);
    const float weight = row ? block.rows().weights(*row)[0] : -1;
    REQUIRE(weight == (i % 2 == 1 ? static_cast<float>(i) : -1));
  }
}

TEST_CASE("a block finds each of its ids and no other, however their hashes crowd together") {
  for (const size_t count : {1, 2, 95, 96, 98, 400, 2046}) {
    for (const unsigned bits : {0, 3, 12}) {
      for (const uint64_t start : {uint64_t{0}, uint64_t{1} << 63U, UINT64_MAX}) {
        INFO(count, " ids share ", bits, " bits with ", start);
        check_finds_only_its_own(ids_that_collide(count, bits, start));
      }
    }
  }
}

}  // namespace
}  // namespace edl::test
