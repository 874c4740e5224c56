// Builds a model's computation graph: its inputs, weights, embedding lookups and loss. A `Feed`
// says what fills one input of the graph at run time: a weight tensor, or data from the minibatch.
// The graph's operations form its `program`, and a `Var` is one tensor in it. The `value` of a feed
// or a statistic is a Var's id. A field is one of the schema's inputs, and a target is one thing
// that the model predicts.
#include "core/graph/graph_editor.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/graph/label_link.h"
#include "core/graph/retrieval_loss.h"
#include "core/graph/task_outputs.h"
#include "core/ops/primitive.h"
#include "core/ops/transpose.h"

namespace edl {
namespace {

/// The sizes of a tensor's axes in memory. If it has a `memory_order`, memory holds the tensor
/// reshaped to `stored_axes` and then permuted by that order.
Dims memory_dims(const TensorSpec& tensor) {
  if (tensor.memory_order.empty()) return dims_of(tensor.shape);
  Dims dims;
  for (const int axis : tensor.memory_order) dims.emplace_back(tensor.stored_axes[axis]);
  return dims;
}

Var predictions_of(Var logits, Task task) {
  if (task == Task::regression) return logits;
  return task == Task::binary ? ops::apply(Function::sigmoid, logits) : ops::softmax(logits);
}

/// Each record's loss. For an ensemble, `members` holds each member's outputs, and in training the
/// loss is the mean of the members' losses. For other models it is unset.
Var losses_of_target(const LossKind& loss, Var outputs, Var members, Var labels) {
  const Var losses = loss.build(outputs, labels);
  if (!members) return losses;
  const Dims per_member = {batch_size, members.dim(1)};
  const Size rows = element_count(per_member);
  const Var all =
      loss.build(ops::reshape(members, {rows, members.dim(2)}),
                 ops::reshape(ops::broadcast(ops::unsqueeze(labels, 1), per_member), {rows}));
  return ops::when_training(ops::mean(ops::reshape(all, per_member), {1}), losses);
}

}  // namespace

GraphEditor::GraphEditor(const Schema& schema, std::vector<std::string> freeze)
    : graph_{.schema = schema}, freeze_(std::move(freeze)) {}

int GraphEditor::begin_layer(GraphLayer layer) {
  const auto index = static_cast<int>(graph_.layers.size());
  graph_.layers.push_back(std::move(layer));
  program().set_layer(index);
  return index;
}

void GraphEditor::end_layer(Var output) {
  GraphLayer& layer = graph_.layers.back();
  layer.output_id = output.id;
  const bool has_nodes =
      !program().nodes().empty() && program().nodes().back().layer == std::ssize(graph_.layers) - 1;
  if (!output && !has_nodes) graph_.layers.pop_back();
}

Var GraphEditor::feed(Feed feed, const TensorType& type) {
  const Var value = program().input(type);
  feed.value = value.id;
  graph_.feeds.push_back(std::move(feed));
  return value;
}

Var GraphEditor::dense_input(int field) {
  return feed({.kind = Feed::Kind::dense, .index = field},
              {.dims = with_batch_axis(graph_.schema.dense[field].shape)});
}

Var GraphEditor::padded_ids(const std::vector<int>& fields, int64_t length) {
  return feed({.kind = Feed::Kind::padded_ids, .fields = fields, .length = length},
              {ElementType::int64, with_batch_axis({std::ssize(fields), length})});
}

// A mask for the first `length` ids of each field: true at an id, and false in the padding.
Var GraphEditor::present(const std::vector<int>& fields, int64_t length) {
  return feed({.kind = Feed::Kind::id_mask, .fields = fields, .length = length},
              {ElementType::boolean, with_batch_axis({std::ssize(fields), length})});
}

bool GraphEditor::is_frozen(const std::string& name) const {
  return std::ranges::any_of(freeze_,
                             [&](const std::string& glob) { return matches_glob(glob, name); });
}

Var GraphEditor::weight(TensorSpec tensor) {
  StateLayout& layout = graph_.layout;
  if (!tensor_feeds_.contains(tensor.name)) {
    feed({.kind = Feed::Kind::weight_tensor, .index = static_cast<int>(layout.tensors.size())},
         {.dims = memory_dims(tensor)});
    tensor_feeds_[tensor.name] = graph_.feeds.size() - 1;
    tensor.offset = layout.size;
    tensor.frozen |= is_frozen(tensor.name);
    layout.size += round_up(tensor.size(), tensor_alignment);
    layout.tensors.push_back(tensor);
  }
  const Feed& source = graph_.feeds[tensor_feeds_[tensor.name]];
  const TensorSpec& known = layout.tensors[source.index];
  if (known.shape != tensor.shape) {
    throw OperandError(fmt::format("needs {} to be {}, but it is shared and already {}",
                                   backticked(tensor.name), shape_text(tensor.shape),
                                   shape_text(known.shape)));
  }
  if (!graph_.layers.empty()) graph_.layers.back().tensors.push_back(source.index);

  const Var memory = program().var(source.value);
  if (known.memory_order.empty()) return memory;
  const ops::Axes order(known.memory_order.begin(), known.memory_order.end());
  return ops::reshape(ops::transpose(memory, ops::inverse_order(order)), dims_of(known.shape));
}

// Gives a running statistic, such as batch norm's mean, the minibatch's value. Several values for
// one name are averaged, or with `in_turn` applied one after the other.
void GraphEditor::report_statistic(const std::string& name, Var value, bool in_turn) {
  const Feed& running = graph_.feeds[tensor_feeds_.at(name)];
  const auto earlier = std::ranges::find(graph_.statistics, running.index, &Statistic::tensor);
  if (!in_turn || earlier == graph_.statistics.end()) {
    graph_.statistics.push_back({running.index, value.id});
    return;
  }
  // The running statistic is a moving average that is updated once. The value computed here makes
  // that one update equal to two in turn: first with the earlier value, and then with `value`.
  const double kept = 1 - graph_.layout.tensors[running.index].momentum.value_or(0);
  earlier->value =
      (value + ((program().var(earlier->value) - program().var(running.value)) * kept)).id;
}

// A bag is a lookup of the id input `field` in an embedding table, as in PyTorch's EmbeddingBag.
Bag GraphEditor::add_bag(const TableSpec& table, std::optional<uint64_t> padding_id, int field,
                         Combiner combiner) {
  std::vector<TableSpec>& tables = graph_.layout.tables;
  const auto index = std::ranges::find(tables, table.name, &TableSpec::name) - tables.begin();
  if (index == std::ssize(tables)) {
    tables.push_back(table);
    tables.back().frozen |= is_frozen(table.name) || is_frozen(table.name + ".weight");
    graph_.table_uses.push_back({.padding_id = padding_id});
  }
  TableUse& use = graph_.table_uses[index];
  if (tables[index].dim != table.dim) {
    throw OperandError(
        fmt::format("needs rows of {} in table {}, which is shared and already has rows of {}",
                    table.dim, backticked(table.name), tables[index].dim));
  }
  if (use.padding_id != padding_id) {
    throw OperandError(
        fmt::format("shares table {} but not its `padding_id`", backticked(table.name)));
  }
  const auto position = std::ranges::find(use.fields, field) - use.fields.begin();
  if (position == std::ssize(use.fields)) use.fields.push_back(field);
  if (field < std::ssize(graph_.schema.ids) && graph_.schema.ids[field].max_length > 0)
    use.sequence_fields.insert(field);
  const Bag bag{static_cast<int>(index), static_cast<int>(position), combiner, table.dim,
                tables[index].frozen};
  if (!graph_.layers.empty()) graph_.layers.back().bags.push_back(bag);
  return bag;
}

// Whether `x` depends only on the input data, and on no weight or random number.
bool GraphEditor::depends_only_on_data(Var x) const {
  const Program& whole = graph_.program;
  const std::vector<int> readers = whole.count_readers({x.id});  // Per value, in computing `x`.
  const auto reads_state = [&](const Feed& source) {
    return source.kind == Feed::Kind::weight_tensor && readers[source.value] > 0;
  };
  const auto varies = [&](const ProgramNode& node) {
    // The operation `size` is impure but allowed, since it depends only on the batch size.
    const PrimitiveTraits& traits = node.primitive->traits();
    return traits.is_impure && traits.name != "size" && Program::is_needed(node, readers);
  };
  return std::ranges::none_of(graph_.feeds, reads_state) &&
         std::ranges::none_of(whole.nodes(), varies);
}

Var GraphEditor::table_rows(const TableSpec& table, Var ids) {
  if (ids.type() != ElementType::int64 || table.dim < 1 || !depends_only_on_data(ids)) {
    throw OperandError(
        fmt::format("reads the table {} at ids that do not follow from the data alone",
                    backticked(table.name)));
  }
  std::vector<int>& computed = graph_.computed_ids;
  const auto position = std::ranges::find(computed, ids.id) - computed.begin();
  if (position == std::ssize(computed)) computed.push_back(ids.id);
  // Ids that the graph computes count as further id fields, numbered after the schema's.
  const auto field = static_cast<int>(std::ssize(graph_.schema.ids) + position);
  return ops::embedding_rows(add_bag(table, /*padding_id=*/{}, field, Combiner::sum), ids);
}

Graph GraphEditor::finish_retrieval(Var scores) {
  check_towers(graph_, scores);
  graph_.logits = graph_.predictions = scores.id;
  const Var items = feed({.kind = Feed::Kind::items}, {ElementType::int64, {batch_size}});
  const Var log_frequencies =
      feed({.kind = Feed::Kind::item_log_frequencies}, {.dims = {batch_size}});
  // Outside training the loss is a placeholder, since evaluation ranks all items instead.
  const Var unused = ops::reshape(scores, {batch_size});
  graph_.losses = ops::when_training(in_batch_softmax(graph_, items, log_frequencies), unused).id;
  return std::move(graph_);
}

Graph GraphEditor::finish(Var logits, const std::vector<LossKind>& losses) {
  const Schema& schema = graph_.schema;
  EDL_ASSERT(logits.dims() == with_batch_axis({schema.output_width()}));
  begin_layer({.name = "loss", .type = "loss"});
  if (schema.is_retrieval()) return finish_retrieval(logits);
  const Vars outputs = split_by_target(logits, schema.targets);
  Vars linked;
  Vars predictions;
  for (size_t i = 0; i < outputs.size(); ++i) {
    // Applies the loss's link function, as in a generalised linear model.
    linked.push_back(with_label_link(outputs[i], losses[i], schema.targets[i]));
    predictions.push_back(predictions_of(linked.back(), schema.targets[i].task));
  }
  graph_.logits = side_by_side(linked).id;
  graph_.predictions = side_by_side(predictions).id;

  const Vars members = members_ ? split_by_target(members_, schema.targets) : Vars(outputs.size());
  Var total;
  for (int i = 0; i < std::ssize(outputs); ++i) {
    const Var labels = feed({.kind = Feed::Kind::labels, .index = i}, {.dims = {batch_size}});
    Var target_losses = losses_of_target(losses[i], outputs[i], members[i], labels);
    // Targets have names in a multi-task or multi-label job, where a record may lack a label. Its
    // loss is then multiplied by 0, and otherwise by the label's class weight.
    if (schema.has_named_targets()) {
      target_losses = target_losses *
                      feed({.kind = Feed::Kind::label_weights, .index = i}, {.dims = {batch_size}});
      graph_.task_losses.push_back(target_losses.id);
      target_losses = target_losses * schema.targets[i].weight;
    }
    total = total ? total + target_losses : target_losses;
  }
  graph_.losses = total.id;
  return std::move(graph_);
}

}  // namespace edl
