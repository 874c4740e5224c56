// Numbers distinct ids in order of first appearance, using an open-addressing hash table. A bucket
// holds `base_` plus an id's number. Any lower value means empty, so raising `base_` clears all.
#include "core/base/distinct_ids.h"

#include <algorithm>
#include <bit>

#include "core/base/random.h"

namespace edl {

// Forgets all ids, and makes room for `total` more, repeats included.
void DistinctIds::begin(size_t total) {
  ids_.resize(total);
  // The table is kept mostly empty, since each collision costs a mispredicted branch.
  mask_ = std::bit_ceil(8 * total) - 1;
  if (buckets_.size() <= mask_ || uint64_t{base_} + count_ + total >= UINT32_MAX) {
    buckets_.assign(mask_ + 1, 0);
    base_ = 1;
  } else {
    base_ += count_;
  }
  count_ = 0;
}

// Whether an id is new is hard to predict, so no branch depends on it. Each id is first written to
// `known[count]` as a sentinel, and `number_in` gives `count` for an empty bucket, to end a probe.
void DistinctIds::add(std::span<const uint64_t> ids, std::span<uint32_t> numbers,
                      std::optional<uint64_t> skipped) {
  // Locals can stay in registers while the buckets are written.
  uint64_t* known = ids_.data();
  uint32_t* buckets = buckets_.data();
  const size_t mask = mask_;
  const uint32_t base = base_;
  uint32_t count = count_;
  for (size_t i = 0; i < ids.size(); ++i) {
    const uint64_t id = ids[i];
    if (id == skipped) {
      numbers[i] = unnumbered;
      continue;
    }
    known[count] = id;
    const auto number_in = [&](size_t bucket) { return std::min(buckets[bucket] - base, count); };
    size_t bucket = mix_bits(id) & mask;
    while (known[number_in(bucket)] != id) bucket = (bucket + 1) & mask;
    const uint32_t number = number_in(bucket);
    buckets[bucket] = base + number;
    numbers[i] = number;
    count += number == count ? 1 : 0;
  }
  count_ = count;
}

}  // namespace edl
