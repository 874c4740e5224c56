// Puts a graph together: the data and the state that its primitives read, and at last its loss.
// Graph files, C++ models and imported models are all built through it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/graph/graph.h"
#include "core/graph/losses.h"

namespace edl {

/// Methods throw an OperandError for what does not fit.
class GraphEditor {
 public:
  /// `freeze` holds the globs of `model.freeze`.
  explicit GraphEditor(const Schema& schema, std::vector<std::string> freeze = {});
  GraphEditor(const GraphEditor&) = delete;
  GraphEditor& operator=(const GraphEditor&) = delete;

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] Program& program() { return graph_.program; }

  /// Primitives and state that are added from now on belong to this layer. Returns its index.
  int begin_layer(GraphLayer layer);
  /// Gives the latest layer its output. A layer with no output and no primitives is removed.
  void end_layer(Var output);

  /// Makes the latest layer's output a sequence, which comes from the id field `field`.
  void set_mask(Var mask, int field) {
    graph_.layers.back().mask = mask.id;
    graph_.layers.back().sequence_field = field;
  }

  /// [records, the field's shape...]
  Var dense_input(int field);
  /// [records, fields, length]: the first `length` ids of each field, padded with zeros.
  Var whole_numbers(const std::vector<int>& fields, int64_t length);
  /// [records, fields, length]: true where `whole_numbers` has an id, and false in its padding.
  Var present(const std::vector<int>& fields, int64_t length);

  /// A tensor of the model's state, in its stored shape. The first use of a name declares it, and
  /// so chooses its order in memory. A running statistic takes no gradient.
  Var weight(TensorSpec tensor);
  [[nodiscard]] bool is_frozen(const std::string& name) const;
  /// Gives a declared running statistic the minibatch's value. Several are averaged, or with
  /// `in_turn` move it one after the other, as the calls of one module do in PyTorch.
  void report_statistic(const std::string& name, Var value, bool in_turn = false);

  /// Declares that the model reads the id field `field` from `table`, which may be known already.
  Bag add_bag(const TableSpec& table, std::optional<uint64_t> padding_id, int field,
              Combiner combiner);
  /// [ids..., dim]: the rows of a table, for integers that follow from the data alone. An id that
  /// is negative or past the table's `id_limit` is a UserError when the model runs.
  Var table_rows(const TableSpec& table, Var ids);

  /// For an ensemble: training averages its members' losses, in place of the loss of the logits.
  /// `members` is [records, members, output width].
  void train_members(Var members) { members_ = members; }

  /// Adds the predictions and the loss for logits of [records, output width]. Each target has one
  /// of the `losses`.
  [[nodiscard]] Graph finish(Var logits, const std::vector<LossKind>& losses);

 private:
  Graph finish_retrieval(Var scores);
  Var feed(Feed feed, const TensorType& type);
  [[nodiscard]] bool follows_from_data(Var x) const;

  Graph graph_;
  std::vector<std::string> freeze_;
  std::map<std::string, size_t> tensor_feeds_;  // By the tensor's name.
  Var members_;
};

}  // namespace edl
