#pragma once

#include "core/ops/primitive.h"

namespace edl::ops {

PrimitivePtr identity_primitive();

/// A graph operation that gives its first input in training, and its second otherwise. It never
/// runs: the graph pass `choose_mode` first replaces it with an identity of the chosen input.
class WhenTraining final : public Primitive {
 public:
  // `is_impure` keeps the operation from being constant-folded.
  WhenTraining() : Primitive({.name = "when_training", .is_impure = true}) {}
};

}  // namespace edl::ops
