// What makes a graph a retrieval model: two towers that never see each other's columns, and a loss
// that takes the other items of a minibatch as each query's negatives.
#pragma once

#include <string>

#include "core/graph/graph.h"

namespace edl {

/// The name of the tower's last layer: `query_tower` or `item_tower`.
std::string tower_layer(Tower tower);

/// Throws a UserError unless `output` is the dot product of the towers, and each tower reads just
/// its own columns.
void check_towers(const Graph& graph, Var output);

/// Returns each record's loss: the cross-entropy of its query's own item among the minibatch's
/// items, each scored by the dot product of the outputs of the two towers in `graph`. Frequent
/// items are negatives more often, and the model would learn to avoid them, so each score is first
/// lowered by `log_shares`, the log of its item's share of the training records.
/// `items` identifies each record's item, so that other copies of a query's own item are masked.
Var in_batch_softmax(Graph& graph, Var items, Var log_shares);

}  // namespace edl
