// Lets a primitive work on its operands as they lie in memory, and transpose its result instead. So
// the transposes around neighbouring convolutions cancel, and no data is moved for them.
#pragma once

#include <functional>

#include "core/ops/ops.h"

namespace edl::ops {

/// x = transpose(source, order), where `source` is no transpose.
struct Transposed {
  Var source;
  Axes order;

  static Transposed of(Var x);
  [[nodiscard]] bool moves_axes() const;
};

Axes inverse_order(const Axes& order);

/// Builds an elementwise result from operands that broadcast, in the largest one's memory order.
Var in_memory_order(const Vars& operands, const std::function<Var(const Vars&)>& build);

}  // namespace edl::ops
