#pragma once

#include <memory>

#include "core/graph/graph.h"
#include "core/graph/network.h"

namespace edl {

/// Compiles a model's graph into a Network, which runs inference and training on minibatches.
std::unique_ptr<Network> make_graph_network(std::shared_ptr<const Graph> graph,
                                            const NetworkOptions& options);

}  // namespace edl
