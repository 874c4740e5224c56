// Wrappers that watch what a worker reads and computes.
#pragma once

#include <functional>
#include <memory>

#include "core/worker/engine.h"

namespace edl::sim {

struct Spies {
  std::function<void(int64_t pass, int64_t index, Minibatch&)> loaded;
  /// Called after the backward pass. It may change the gradient and the loss.
  std::function<void(const WeightsView&, const GradientsView&, double& loss)> trained;
};

/// The spies must outlive the parts.
EngineFactories spied_factories(const Plan& plan, const Spies& spies);

}  // namespace edl::sim
