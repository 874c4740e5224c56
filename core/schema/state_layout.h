// A model's state as parameter servers and checkpoints see it: embedding tables, and one flat
// vector of floats that holds all dense tensors.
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
  std::string name;  // The name and the shape follow PyTorch's conventions.
  Shape shape;
  int64_t offset = 0;  // In floats, from the start of the flat vector.
  Initializer initializer;
  bool frozen = false;

  /// Set for a running statistic, such as batch norm's mean. In place of a gradient, each
  /// minibatch gives its own value of the statistic. A step averages those values, and then does
  /// `running += momentum * (average - running)`.
  std::optional<float> momentum;

  /// The layout in memory, when it is not that of checkpoints: memory holds the checkpoint's
  /// tensor after `reshape(stored_axes).permute(memory_order)`, in PyTorch's terms.
  Shape stored_axes;
  std::vector<int> memory_order;

  [[nodiscard]] int64_t size() const { return element_count(shape); }
};

struct TableSpec {
  std::string name;
  int64_t dim = 0;
  Initializer initializer;
  bool frozen = false;
  std::optional<int64_t> id_limit;  // The vocabulary's size, if that is fixed.
  LifeCycle life_cycle;             // When an id gets a row, and when an unused row expires.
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
  /// Whether some table gives an id a row only once the id has occurred often enough. Workers must
  /// then send each id's number of occurrences with their gradients.
  [[nodiscard]] bool admits_by_count() const;
};

/// Convert one tensor's values between the layout in memory and the layout in checkpoints.
void to_stored_layout(const TensorSpec& tensor, std::span<const float> memory,
                      std::span<float> stored);
void from_stored_layout(const TensorSpec& tensor, std::span<const float> stored,
                        std::span<float> memory);

/// Writes initial values in the memory layout. The values depend on the seed and the tensor's name,
/// and not on that layout.
void initialize(const TensorSpec& tensor, uint64_t seed, std::span<float> memory);

/// The ids to look up, table after table. A buffer of their rows has the same order, without gaps.
struct TableIds {
  std::vector<uint64_t> ids;
  std::vector<uint32_t> counts;  // Per table.
  /// Per id: how often the minibatch has it. Empty unless `StateLayout::admits_by_count`.
  std::vector<uint32_t> occurrences;
};

}  // namespace edl
