// Builds a model's computation graph: declares the input data and the weights that its primitives
// (tensor operations) read, and finally adds its loss. Models from graph files, C++ models and
// imported models are all built through GraphEditor. A Var is a tensor in the graph, and the schema
// lists the data's inputs and labels.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/graph/graph.h"
#include "core/graph/losses.h"

namespace edl {

/// Methods throw an OperandError for unsuitable arguments, such as a shared weight's wrong shape.
class GraphEditor {
 public:
  /// `freeze` holds the globs of `model.freeze`, which name the weights that are not trained.
  explicit GraphEditor(const Schema& schema, std::vector<std::string> freeze = {});
  GraphEditor(const GraphEditor&) = delete;
  GraphEditor& operator=(const GraphEditor&) = delete;

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] Program& program() { return graph_.program; }

  /// Primitives and weights that are added from now on belong to this layer. Returns its index.
  int begin_layer(GraphLayer layer);
  /// Gives the latest layer its output. A layer with no output and no primitives is removed.
  void end_layer(Var output);

  /// Marks the latest layer's output as a padded sequence, with the padding mask `mask`. `field` is
  /// the index, among the schema's id inputs, of the input that the sequence comes from.
  void set_mask(Var mask, int field) {
    graph_.layers.back().mask = mask.id;
    graph_.layers.back().sequence_field = field;
  }

  /// [records, the field's shape...]: the schema's dense input with the index `field`.
  Var dense_input(int field);
  /// [records, fields, length]: the first `length` ids of each field, padded with zeros.
  Var padded_ids(const std::vector<int>& fields, int64_t length);
  /// [records, fields, length]: true where `padded_ids` has an id, and false in its padding.
  Var present(const std::vector<int>& fields, int64_t length);

  /// A weight or a running statistic, in the shape that checkpoints store. Calls with one name
  /// share one tensor, and the first sets its axis order in memory. A statistic takes no gradient.
  Var weight(TensorSpec tensor);
  [[nodiscard]] bool is_frozen(const std::string& name) const;
  /// Gives a declared running statistic, such as batch norm's mean, the minibatch's value. Several
  /// values for one name are averaged. With `in_turn` they instead update the statistic one after
  /// the other, as repeated calls of one module do in PyTorch.
  void report_statistic(const std::string& name, Var value, bool in_turn = false);

  /// Declares that the model looks up the ids of `field` in the embedding table `table`, as an
  /// EmbeddingBag does. Returns a description of the lookup. The table may be declared already.
  Bag add_bag(const TableSpec& table, std::optional<uint64_t> padding_id, int field,
              Combiner combiner);
  /// [ids..., dim]: an embedding table's rows for `ids`, which must depend only on the input data.
  /// An id that is negative or past the table's `id_limit` is a UserError when the model runs.
  Var table_rows(const TableSpec& table, Var ids);

  /// For an ensemble: trains on its members' mean loss, not the loss of their combined logits.
  /// `members` is [records, members, output width].
  void use_mean_member_loss(Var members) { members_ = members; }

  /// Adds the predictions and the loss for logits of [records, output width]. `losses` has one
  /// entry for each target that the model predicts.
  [[nodiscard]] Graph finish(Var logits, const std::vector<LossKind>& losses);

 private:
  Graph finish_retrieval(Var scores);
  /// Adds an input to the graph. `feed` says which data or weight fills it.
  Var feed(Feed feed, const TensorType& type);
  [[nodiscard]] bool depends_only_on_data(Var x) const;

  Graph graph_;
  std::vector<std::string> freeze_;
  std::map<std::string, size_t> tensor_feeds_;  // A weight's name to its index in `graph_.feeds`.
  Var members_;                                 // An ensemble's logits, member by member.
};

}  // namespace edl
