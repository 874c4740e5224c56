// Checks the graph of a two-tower retrieval model, and builds its loss: a softmax in which the
// minibatch's other items are each query's negatives.
#include "core/graph/retrieval_loss.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/graph/layer_cut.h"
#include "core/graph/params.h"
#include "core/ops/ops.h"
#include "core/schema/tower_name.h"

namespace edl {
namespace {

/// A logit that a softmax turns into 0, and which unlike -infinity makes no NaN.
constexpr double masked_logit = -1e30;

int layer_of_tower(const Graph& graph, Tower tower) {
  if (const std::optional<int> layer = find_layer(graph, tower_layer(tower))) return *layer;
  throw_invalid_model(
      fmt::format("a retrieval model needs a layer named {}", backticked(tower_layer(tower))),
      "the graph of `two_tower` is an example");
}

/// Throws unless the tower's layer depends on all of that tower's features, and on no others.
void check_reads_own_columns(const Graph& graph, Tower tower) {
  const LayerReads reads = layer_dependencies(graph, layer_of_tower(graph, tower));
  const auto check = [&](bool is_read, Tower owner, const std::string& what) {
    if (is_read == (owner == tower)) return;
    throw_invalid_model(
        fmt::format("{} {} {}, of the model's `{}`", backticked(tower_layer(tower)),
                    is_read ? "depends on" : "does not read", what, tower_name(owner)),
        fmt::format(R"(give it an `embedding` with `tower = "{0}"`, and the input `{0}_numeric`)",
                    tower_name(tower)));
  };
  const Schema& schema = graph.schema;
  for (size_t field = 0; field < reads.ids.size(); ++field) {
    const IdField& ids = schema.ids[field];
    check(reads.ids[field], ids.tower, backticked(ids.name));
  }
  // The last dense input holds the numeric features, and each of its floats belongs to a tower.
  for (size_t i = 0; i < reads.numeric_floats.size(); ++i) {
    check(reads.numeric_floats[i], schema.dense.back().towers[i], "the numbers");
  }
}

/// The matrix of x[i] == x[j].
Var equal_pairs(Var x) { return ops::equal(ops::unsqueeze(x, 1), ops::unsqueeze(x, 0)); }

}  // namespace

std::string tower_layer(Tower tower) { return tower_name(tower) + "_tower"; }

void check_towers(const Graph& graph, Var output) {
  const std::vector<int> towers = {layer_of_tower(graph, Tower::query),
                                   layer_of_tower(graph, Tower::item)};
  const auto is_their_product = [&](const GraphLayer& layer) {
    return layer.output_id == output.id && layer.type == "dot" &&
           std::ranges::is_permutation(layer.inputs, towers);
  };
  if (std::ranges::none_of(graph.layers, is_their_product)) {
    throw_invalid_model("a retrieval model must end with the dot product of its towers",
                        R"(add { type = "dot", input = ["query_tower", "item_tower"] })");
  }
  for (const Tower tower : {Tower::query, Tower::item}) check_reads_own_columns(graph, tower);
}

// Returns each record's loss. `items` identifies each record's item.
Var in_batch_softmax(Graph& graph, Var items, Var log_shares) {
  const auto vectors = [&](Tower tower) {
    return graph.program.var(graph.layers[layer_of_tower(graph, tower)].output_id);
  };
  const Var scores = ops::matmul(vectors(Tower::query), ops::move_axis(vectors(Tower::item), 0, 1));
  // `batch_size` is the symbolic size that stands for the minibatch's number of records.
  const Var records = ops::iota(graph.program, batch_size);
  // Another record's copy of a query's own item is masked, since it is not a negative.
  const Var is_kept =
      ops::apply(Binary::maximum, equal_pairs(records), ops::logical_not(equal_pairs(items)));
  // `log_shares` is the log of each item's share of the training records. Subtracting it corrects
  // for frequent items being negatives more often (the logQ correction).
  const Var logits =
      ops::where(is_kept, scores - log_shares, ops::scalar_like(scores, masked_logit));
  const Var flat = ops::reshape(ops::log_softmax(logits), {element_count(logits.dims())});
  const Var diagonal = (records * ops::size_value(graph.program, batch_size)) + records;
  return -ops::gather(flat, diagonal, /*axis=*/0);
}

}  // namespace edl
