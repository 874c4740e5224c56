// Imports the ONNX operators that index a tensor, such as Gather, ScatterND and TopK. `call[i]` is
// a node's input i, and `call.value_as_size(i)` is its value, known before the model runs. A Var is
// a tensor in the graph being built. A Size may depend on the batch size, unless it is "fixed".
#include <cmath>
#include <limits>

#include "core/base/text.h"
#include "core/graph/graph_editor.h"
#include "core/onnx_import/call.h"

namespace edl::onnx_import {
namespace {

/// A Gather from a weight that becomes an embedding table on the parameter servers.
Var rows_of_table(const Call& call) {
  const TensorSpec& weight = call.context.file.weight_specs.at(call.node.inputs[0]);
  const std::string_view suffix = ".weight";
  const std::string name = weight.name.substr(
      0, weight.name.size() - (weight.name.ends_with(suffix) ? suffix.size() : 0));
  return call.context.editor.table_rows({.name = name,
                                         .dim = weight.shape[1],
                                         .initializer = weight.initializer,
                                         .id_limit = weight.shape[0]},
                                        call[1]);
}

Var gather_rows(const Call& call) {
  const Var x = call[0];
  const int axis = x.axis(call.node.integer("axis", 0));  // Resolves a negative axis.
  // PyTorch's `padding_idx`: the row that takes no gradient.
  const int64_t padding = call.node.integer(padding_attribute, -1);
  // Whether the weight is one of the embedding tables that live on the parameter servers.
  const bool is_table = call.context.tables.contains(call.node.inputs[0]);
  const std::optional<double> index = call[1].rank() == 0 ? known_number(call[1]) : std::nullopt;
  if (index && !is_table && padding < 0 && x.dim(axis).is_fixed()) {
    const int64_t position = call.value_as_size(1).fixed();
    return slice_at_index(x, axis, position < 0 ? position + x.dim(axis).count : position);
  }
  // As in PyTorch, an embedding refuses a negative id, instead of counting it from the last row.
  const bool is_embedding = call.context.file.weight_specs.contains(call.node.inputs[0]) &&
                            x.rank() == 2 && axis == 0 && !call[1].constant_value();
  const Var rows =
      is_table ? rows_of_table(call) : ops::gather(x, call[1], axis, /*wraps=*/!is_embedding);
  if (padding < 0) return rows;
  const Var is_padding = ops::equal(call[1], ops::integers(call.program(), {}, Shape{padding}));
  return ops::where(ops::unsqueeze(is_padding, -1), ops::stop_gradient(rows), rows);
}

/// PyTorch's EmbeddingBag. The node's inputs are the embedding rows of all ids, the first bag's
/// offset, the length of every bag, and the ids, which are needed only with a `padding_idx`.
Var embedding_bag(const Call& call) {
  const Var rows = call[0];
  const std::optional<Size> bags = exact_quotient(rows.dim(0), call.value_as_size(2));
  require(call.value_as_size(1) == 0 && bags.has_value(), "needs bags of one length");
  const Var by_bag = ops::reshape(rows, {*bags, call.value_as_size(2), rows.dim(1)});
  const std::string reduce = call.node.text("reduce", "");
  require(reduce == "ReduceSum" || reduce == "ReduceMean" || reduce == "ReduceMax",
          "has an unknown mode");
  const int64_t padding = call.node.integer(padding_attribute, -1);
  if (padding < 0) {
    if (reduce == "ReduceMax") return ops::max(by_bag, {1});
    return reduce == "ReduceSum" ? ops::sum(by_bag, {1}) : ops::mean(by_bag, {1});
  }
  const Var is_padding = ops::equal(ops::reshape(call[3], {*bags, call.value_as_size(2), 1}),
                                    ops::size_value(call.program(), padding));
  const Var counts = ops::sum(ops::cast(ops::logical_not(is_padding), ElementType::float32), {1});
  const Var zero = ops::scalar_like(by_bag, 0);
  if (reduce == "ReduceMax") {
    const Var greatest =
        ops::max(ops::where(is_padding, ops::scalar_like(by_bag, -INFINITY), by_bag), {1});
    return ops::where(greater(counts, zero), greatest, zero);
  }
  const Var sums = ops::sum(ops::where(is_padding, zero, by_bag), {1});
  return reduce == "ReduceSum" ? sums : sums / ops::at_least(counts, ops::scalar_like(counts, 1));
}

/// Extends the row-major flat indices `flat` (empty at first) by a coordinate on one more axis.
/// Gathering the coordinate from 0..length-1 checks its bounds, and wraps it if it is negative.
Var with_coordinate(Var flat, Var coordinate, Size length) {
  const Var checked = ops::gather(ops::iota(*coordinate.program, length), coordinate, 0);
  return flat ? (flat * ops::size_value(*flat.program, length)) + checked : checked;
}

/// 0, 1, 2... up to the length of `x` along `axis`, shaped to broadcast in a tensor of rank `rank`.
Var own_coordinates(Var x, int axis, int rank) {
  return reshape_along_axis(ops::iota(*x.program, x.dim(axis)), axis, rank);
}

/// A tensor whose leading axes are flattened into one, and indices into that axis.
struct FlatIndexing {
  Var rows;
  Var indices;
};

FlatIndexing flat_elements(Var x, Var indices, int axis) {
  require(indices.rank() == x.rank(), "needs indices with as many axes as its data");
  Var flat;
  for (int at = 0; at < x.rank(); ++at) {
    flat = with_coordinate(flat, at == axis ? indices : own_coordinates(indices, at, x.rank()),
                           x.dim(at));
  }
  return {ops::reshape(x, {element_count(x.dims())}), flat};
}

FlatIndexing flat_tuples(Var x, Var indices, int64_t batch_axes) {
  const int64_t width = indices.dim(-1).fixed();
  require(
      batch_axes >= 0 && batch_axes < indices.rank() && width > 0 && width <= x.rank() - batch_axes,
      "has indices that do not fit its data");
  Var flat;
  for (int axis = 0; axis < batch_axes + width; ++axis) {
    const Var coordinate = axis < batch_axes ? own_coordinates(indices, axis, indices.rank() - 1)
                                             : slice_at_index(indices, -1, axis - batch_axes);
    flat = with_coordinate(flat, coordinate, x.dim(axis));
  }
  const auto rest = x.dims().begin() + batch_axes + width;
  Dims dims(rest, x.dims().end());
  dims.insert(dims.begin(), element_count(Dims(x.dims().begin(), rest)));
  return {ops::reshape(x, dims), flat};
}

/// The sum of the updates at each index, or their mean if `counts` is given. An integer is summed
/// as two floats, its low 16 bits and its high bits, which keeps integers below 2⁴⁰ exact.
Var scattered(Var updates, const FlatIndexing& target, Var counts) {
  const ElementType type = updates.type();
  const auto add = [&](Var part) {
    const Var sums = ops::scatter_add(ops::cast(part, ElementType::float32), target.indices, 0,
                                      target.rows.dim(0));
    return ops::cast(counts ? sums / ops::at_least(counts, ops::scalar_like(counts, 1)) : sums,
                     type);
  };
  if (type != ElementType::int64) return add(updates);
  const Var low = ops::apply(Binary::remainder, updates, ops::scalar_like(updates, 65536));
  return (add((updates - low) / 65536) * 65536) + add(low);
}

Var scatter(const Call& call, const FlatIndexing& target) {
  const std::string reduction = call.node.text("reduction", "none");
  require(reduction == "none" || reduction == "add",
          "has the unsupported reduction " + backticked(reduction));
  if (reduction == "add")
    return ops::reshape(target.rows + scattered(call[2], target, /*counts=*/{}), call[0].dims());
  const Var ones = ops::broadcast(ops::scalar(call.program(), 1), target.indices.dims());
  const Var counts = reshape_along_axis(
      ops::scatter_add(ones, target.indices, 0, target.rows.dim(0)), 0, target.rows.rank());
  return ops::reshape(ops::where(ops::cast(counts, ElementType::boolean),
                                 scattered(call[2], target, counts), target.rows),
                      call[0].dims());
}

Var gather_elements(const Call& call) {
  return take_along(call[0], call[1], call[0].axis(call.node.integer("axis", 0)));
}

Var gather_tuples(const Call& call) {
  const FlatIndexing source = flat_tuples(call[0], call[1], call.node.integer("batch_dims", 0));
  return ops::gather(source.rows, source.indices, 0);
}

Var scatter_elements(const Call& call) {
  return scatter(call, flat_elements(call[0], call[1], call[0].axis(call.node.integer("axis", 0))));
}

/// Takes the maximum k times, and masks each taken element with -∞. A -∞ in the input is first made
/// finite, so that no element is taken twice.
Vars top_k(const Call& call) {
  const Var x = call[0];
  const int axis = x.axis(call.node.integer("axis", -1));
  const int64_t count = call.value_as_size(1).fixed();
  require(count > 0 && count <= x.dim(axis).fixed(),
          "asks for more elements than there are, or for none");
  const bool is_float = x.type() == ElementType::float32;
  Var rest = call.node.integer("largest", 1) == 0 ? -x : x;
  if (is_float)
    rest = ops::at_least(rest, ops::scalar_like(x, std::numeric_limits<float>::lowest()));
  const Var taken =
      is_float ? ops::scalar_like(x, -INFINITY)
               : ops::integers(call.program(), {}, Shape{std::numeric_limits<int64_t>::min()});
  const Var positions = own_coordinates(x, axis, x.rank());
  Vars best;
  for (int64_t i = 0; i < count; ++i) {
    best.push_back(ops::argmax(rest, axis, /*keep_axis=*/true));
    rest = ops::where(ops::equal(positions, best.back()), taken, rest);
  }
  const Var indices = ops::concatenate(best, axis);
  return {take_along(x, indices, axis), indices};
}

}  // namespace

Var take_along(Var x, Var indices, int axis) {
  const FlatIndexing source = flat_elements(x, indices, axis);
  return ops::gather(source.rows, source.indices, 0);
}

Operators indexing_operators() {
  return {
      {"Gather", gather_rows},
      {"GatherElements", gather_elements},
      {"GatherND", gather_tuples},
      {"ScatterElements", scatter_elements},
      {"ScatterND",
       [](const Call& call) { return scatter(call, flat_tuples(call[0], call[1], 0)); }},
      {"TopK", top_k},
      {"edl.EmbeddingBag", embedding_bag},
  };
}

}  // namespace edl::onnx_import
