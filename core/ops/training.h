#pragma once

#include "core/ops/primitive.h"

namespace edl::ops {

PrimitivePtr identity_primitive();

/// Gives its first input in training, and its second otherwise. A pass replaces it before any run.
class WhenTraining final : public Primitive {
 public:
  WhenTraining() : Primitive({.name = "when_training", .varies = true}) {}
};

}  // namespace edl::ops
