// A model's state as servers and checkpoints see it: one flat vector of floats, and tables.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/blob.h"
#include "core/base/shape.h"
#include "core/schema/life_cycle.h"
#include "include/edl/initializer.h"

namespace edl {

/// Tensors start at multiples of this many floats. The gaps hold zeros, in gradients too.
inline constexpr int64_t tensor_alignment = 16;

struct TensorSpec {
  std::string name;  // The name and the shape are PyTorch's.
  Shape shape;
  int64_t offset = 0;
  Initializer initializer;
  bool frozen = false;

  /// Set for a running statistic. Its place in a gradient holds the minibatch's own statistic, and
  /// a step moves the running statistic by this fraction towards the minibatches' mean.
  std::optional<float> momentum;

  /// The layout in memory, when it is not that of checkpoints: the stored tensor is viewed as
  /// `stored_axes`, and memory axis i is axis `memory_order[i]` of that view.
  Shape stored_axes;
  std::vector<int> memory_order;

  [[nodiscard]] int64_t size() const { return element_count(shape); }
};

struct TableSpec {
  std::string name;
  int64_t dim = 0;
  Initializer initializer;
  bool frozen = false;
  std::optional<int64_t> id_limit;  // A fixed vocabulary, whose rows count as parameters.
  LifeCycle life_cycle;
};

/// A part of the flat vector.
struct FloatRange {
  int64_t first = 0;
  int64_t count = 0;

  [[nodiscard]] int64_t end() const { return first + count; }
  [[nodiscard]] size_t bytes() const { return count * sizeof(float); }
  [[nodiscard]] Blob of(const Blob& whole) const {
    return whole.slice(first * sizeof(float), bytes());
  }
};

struct StateLayout {
  std::vector<TensorSpec> tensors;  // By rising offset.
  int64_t size = 0;                 // Floats, a multiple of `tensor_alignment`.
  std::vector<TableSpec> tables;

  [[nodiscard]] int64_t trainable_parameters() const;
  /// Whether some table admits ids by their counts, so that pushes must carry occurrences.
  [[nodiscard]] bool admits_by_count() const;
};

/// Convert one tensor's values between the layout in memory and the stored one.
void to_stored(const TensorSpec& tensor, std::span<const float> memory, std::span<float> stored);
void from_stored(const TensorSpec& tensor, std::span<const float> stored, std::span<float> memory);

/// Writes initial values in the memory layout. As stored, they follow from the seed and the name.
void initialize(const TensorSpec& tensor, uint64_t seed, std::span<float> memory);

/// The ids of all tables, table after table. Their rows lie in the same order, without gaps.
struct TableIds {
  std::vector<uint64_t> ids;
  std::vector<uint32_t> counts;  // Per table.
  /// Per id: how often the minibatch has it. Empty unless `StateLayout::admits_by_count`.
  std::vector<uint32_t> occurrences;
};

}  // namespace edl
