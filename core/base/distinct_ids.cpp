#include "core/base/distinct_ids.h"

#include <bit>

#include "core/base/random.h"

namespace edl {

void DistinctIds::begin(size_t total) {
  ids_.resize(total);
  count_ = 0;
  // The buckets stay mostly empty, since each collision is a mispredicted branch.
  buckets_.assign(std::bit_ceil((8 * total) + 1), 0);
}

void DistinctIds::add(std::span<const uint64_t> ids, std::span<uint32_t> numbers,
                      std::optional<uint64_t> skipped) {
  const size_t mask = buckets_.size() - 1;
  uint32_t count = count_;  // A local can stay in a register while the buckets are written.
  for (size_t i = 0; i < ids.size(); ++i) {
    const uint64_t id = ids[i];
    if (id == skipped) {
      numbers[i] = unnumbered;
      continue;
    }
    size_t at = mix_bits(id) & mask;
    while (buckets_[at] != 0 && ids_[buckets_[at] - 1] != id) at = (at + 1) & mask;
    if (buckets_[at] == 0) {
      ids_[count] = id;
      buckets_[at] = ++count;
    }
    numbers[i] = buckets_[at] - 1;
  }
  count_ = count;
}

}  // namespace edl
