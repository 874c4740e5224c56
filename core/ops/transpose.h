// Lets an operation on transposed operands read them as they lie in memory, and transpose its
// result instead. The transposes around neighbouring convolutions then cancel, and move no data.
#pragma once

#include <functional>

#include "core/ops/ops.h"

namespace edl::ops {

/// Describes a graph value x as transpose(source, order), where `source` is not itself a transpose.
struct Transposed {
  Var source;
  Axes order;

  static Transposed of(Var x);
  [[nodiscard]] bool moves_axes() const;
};

Axes inverse_order(const Axes& order);

/// Applies the elementwise, broadcasting operation `build` in the largest operand's memory order.
Var in_memory_order(const Vars& operands, const std::function<Var(const Vars&)>& build);

}  // namespace edl::ops
