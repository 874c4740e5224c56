#pragma once

#include <memory>

#include "core/graph/graph.h"
#include "core/graph/network.h"

namespace edl {

std::unique_ptr<Network> make_graph_network(std::shared_ptr<const Graph> graph,
                                            const NetworkOptions& options);

}  // namespace edl
