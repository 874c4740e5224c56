// Computes a checkpoint's `weights_digest`: a hash of a model's weights that is the same however
// they were sharded, ordered or stored.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "core/base/shape.h"
#include "core/table/row_batch.h"

namespace edl {

/// The sum of one hash per embedding row. A sum does not depend on how rows are split or ordered.
struct RowChecksum {
  int64_t rows = 0;
  uint64_t hash = 0;

  void add(uint64_t id, std::span<const float> weights);
  void remove(uint64_t id, std::span<const float> weights);
  void add(const RowBatch& batch, int64_t dim);
  void add(const RowChecksum& other);
};

class WeightsDigest {
 public:
  /// `values` are in the order in which model.safetensors stores them.
  void add_tensor(const std::string& name, const Shape& shape, std::span<const float> values);
  void add_table(const std::string& name, int64_t dim, const RowChecksum& sum);

  [[nodiscard]] std::string hex() const;

 private:
  // The hash of each tensor and of each embedding table, by name.
  std::map<std::string, std::string> tensors_;
  std::map<std::string, std::string> tables_;
};

}  // namespace edl
