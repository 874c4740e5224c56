// Counts a model's parameters, initialises its dense tensors, and converts a tensor between its
// layout in memory and its stored layout, the order of its elements in a checkpoint.
#include "core/schema/state_layout.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/random.h"

namespace edl {
namespace {

/// Calls `visit(memory index, stored index)` for every element, in memory order. Memory axis i is
/// axis `memory_order[i]` of the stored tensor viewed with the shape `stored_axes`.
template <typename Visit>
void walk_tensor(const TensorSpec& tensor, const Visit& visit) {
  const int64_t size = tensor.size();
  if (tensor.memory_order.empty()) {
    for (int64_t i = 0; i < size; ++i) visit(i, i);
    return;
  }
  const Shape& axes = tensor.stored_axes;
  EDL_ASSERT(axes.size() == tensor.memory_order.size() && element_count(axes) == size);

  Shape strides(axes.size(), 1);
  for (size_t axis = axes.size() - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * axes[axis];
  }

  Shape position(axes.size(), 0);
  int64_t stored = 0;
  for (int64_t memory = 0; memory < size; ++memory) {
    visit(memory, stored);
    for (size_t level = axes.size(); level-- > 0;) {
      const int axis = tensor.memory_order[level];
      stored += strides[axis];
      if (++position[axis] < axes[axis]) break;
      stored -= strides[axis] * axes[axis];
      position[axis] = 0;
    }
  }
}

}  // namespace

int64_t StateLayout::trainable_parameters() const {
  int64_t count = 0;
  for (const TensorSpec& tensor : tensors) {
    const bool is_running_statistic = tensor.momentum.has_value();
    if (!tensor.frozen && !is_running_statistic) count += tensor.size();
  }
  // An embedding table counts only if it has a fixed number of rows, its `id_limit`.
  for (const TableSpec& table : tables) {
    if (!table.frozen) count += table.id_limit.value_or(0) * table.dim;
  }
  return count;
}

// Whether some embedding table gives an id a row only once the id has occurred often enough.
bool StateLayout::admits_by_count() const {
  return std::ranges::any_of(tables, &LifeCycle::admits_by_count, &TableSpec::life_cycle);
}

void to_stored_layout(const TensorSpec& tensor, std::span<const float> memory,
                      std::span<float> stored) {
  EDL_ASSERT(std::ssize(memory) >= tensor.size() && std::ssize(stored) >= tensor.size());
  walk_tensor(tensor, [&](int64_t from, int64_t to) { stored[to] = memory[from]; });
}

void from_stored_layout(const TensorSpec& tensor, std::span<const float> stored,
                        std::span<float> memory) {
  EDL_ASSERT(std::ssize(memory) >= tensor.size() && std::ssize(stored) >= tensor.size());
  walk_tensor(tensor, [&](int64_t to, int64_t from) { memory[to] = stored[from]; });
}

void initialize(const TensorSpec& tensor, uint64_t seed, std::span<float> memory) {
  EDL_ASSERT(std::ssize(memory) >= tensor.size());
  const RandomKey key = RandomKey(seed).with("weights").with(tensor.name);
  const float scale = tensor.initializer.scale;
  switch (tensor.initializer.kind) {
    case Initializer::Kind::constant:
      std::fill_n(memory.begin(), tensor.size(), scale);
      break;
    case Initializer::Kind::uniform:
      walk_tensor(tensor, [&](int64_t to, int64_t index) {
        memory[to] = scale * ((2 * key.uniform(index)) - 1);
      });
      break;
    case Initializer::Kind::normal:
      walk_tensor(tensor,
                  [&](int64_t to, int64_t index) { memory[to] = scale * key.normal(index); });
      break;
  }
}

}  // namespace edl
