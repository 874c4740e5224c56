// Hashes a model's dense tensors and embedding tables. The hashes of a table's rows are summed, so
// the digest does not depend on how the rows are sharded or ordered.
#include "core/checkpoint/digest.h"

#include "core/base/hash.h"
#include "core/base/random.h"

namespace edl {
namespace {

uint64_t hash_of_row(uint64_t id, std::span<const float> weights) {
  return mix_bits(mix_bits(id) + hash_bytes(std::as_bytes(weights)));
}

}  // namespace

void RowChecksum::add(uint64_t id, std::span<const float> weights) {
  hash += hash_of_row(id, weights);
  ++rows;
}

void RowChecksum::remove(uint64_t id, std::span<const float> weights) {
  hash -= hash_of_row(id, weights);
  --rows;
}

void RowChecksum::add(const RowBatch& batch, int64_t dim) {
  std::span<const float> weights = batch.weights;
  for (const uint64_t id : batch.ids) {
    add(id, weights.first(dim));
    weights = weights.subspan(dim);
  }
}

void RowChecksum::add(const RowChecksum& other) {
  rows += other.rows;
  hash += other.hash;
}

void WeightsDigest::add_tensor(const std::string& name, const Shape& shape,
                               std::span<const float> values) {
  Hasher hasher;
  hasher.add_text(shape_text(shape));
  hasher.add(std::as_bytes(values));
  tensors_[name] = hasher.hex();
}

void WeightsDigest::add_table(const std::string& name, int64_t dim, const RowChecksum& sum) {
  Hasher hasher;
  hasher.add_text(shape_text({sum.rows, dim}));
  hasher.add_number(sum.hash);
  tables_[name] = hasher.hex();
}

std::string WeightsDigest::hex() const {
  Hasher hasher;
  for (const auto* hashes : {&tensors_, &tables_}) {
    hasher.add_number(hashes->size());
    for (const auto& [name, hash] : *hashes) {
      hasher.add_text(name);
      hasher.add_text(hash);
    }
  }
  return hasher.hex();
}

}  // namespace edl
