// Follows the data's columns through a model's graph, to learn which weights belong to which
// column. Each index along an axis gets a "name": a hash of what it stands for, which is the same
// in any graph that has the column. A warm start matches old weights to new ones by these names.
#include "core/graph/axis_names.h"

#include <algorithm>
#include <array>

#include "core/base/hash.h"
#include "core/schema/tower_name.h"

namespace edl {
namespace {

using ValueNames = std::vector<AxisNames>;  // One per non-batch axis of a layer's output.

uint64_t hash_pair(uint64_t first, uint64_t second) {
  return hash_bytes(std::as_bytes(std::span(&second, 1)), first);
}

AxisNames numbered_names(const std::string& owner, int64_t count) {
  AxisNames names(count);
  for (int64_t index = 0; index < count; ++index) names[index] = {hash_text(owner, index)};
  return names;
}

AxisNames flattened_names(const ValueNames& axes) {
  AxisNames all(1);
  for (const AxisNames& axis : axes) {
    AxisNames finer;
    finer.reserve(all.size() * axis.size());
    for (const IndexName& outer : all) {
      for (const IndexName& inner : axis) {
        finer.push_back(
            {hash_pair(outer.hash, inner.hash), outer.starts_at_zero || inner.starts_at_zero});
      }
    }
    all = std::move(finer);
  }
  return all;
}

/// The layer's `axis` setting as an index from 0. A negative setting counts from the end.
int64_t axis_of(const GraphLayer& layer, const ValueNames& input) {
  return (layer.settings.integer("axis") + std::ssize(input)) % std::ssize(input);
}

class AxisNamer {
 public:
  AxisNamer(const Graph& graph, const NumericInputNames& numbers)
      : graph_(graph), numbers_(numbers) {}

  GraphNames name() {
    for (const GraphLayer& layer : graph_.layers) {
      // `output_id` is negative unless the layer has exactly one output.
      outputs_.push_back(layer.output_id < 0 ? ValueNames() : name_layer(layer));
    }
    return std::move(names_);
  }

 private:
  /// Names the axes of the layer's weight tensors, and returns the names of its output.
  ValueNames name_layer(const GraphLayer& layer) {
    constexpr std::array<std::string_view, 12> order_keeping_types = {
        "relu",  "sigmoid", "tanh",       "gelu",       "silu", "dropout",
        "prelu", "cross",   "batch_norm", "layer_norm", "bias", "multiply"};
    const std::string& type = layer.type;
    if (type == "input" && layer.name.ends_with("numeric")) return {name_numeric_input(layer)};
    if (type == "embedding") return name_embedding(layer);
    // `fm`, a factorization machine, sums over the columns.
    if (layer.inputs.empty() || type == "fm") return own_names(layer);

    const ValueNames& input = outputs_[layer.inputs[0]];
    if (type == "flatten" && input.size() < 3) return {flattened_names(input)};
    if (type == "concatenate") return name_concatenation(layer);
    if (type == "repeat") return name_repeat(layer, input);
    if (type == "sum") return name_sum(layer, input);
    if (type == "members") return name_members(layer, input);
    if (type == "dense" || type == "member_dense") return name_dense(layer, input);
    if (type == "bins" && input[0] == numbers_.per_float) return name_bins(layer);
    if (std::ranges::count(order_keeping_types, type) > 0 && inputs_have_same_names(layer)) {
      return name_order_keeping(layer, input);
    }
    return name_opaque(layer);
  }

  /// Names for the layer's output that depend only on the layer's name, and on no column.
  [[nodiscard]] ValueNames own_names(const GraphLayer& layer) const {
    ValueNames names;
    for (const int64_t size : record_shape(graph_.program.value(layer.output_id).type.dims)) {
      names.push_back(numbered_names(layer.name, size));
    }
    return names;
  }

  [[nodiscard]] bool inputs_have_same_names(const GraphLayer& layer) const {
    return std::ranges::all_of(
        layer.inputs, [&](int input) { return outputs_[input] == outputs_[layer.inputs[0]]; });
  }

  std::vector<TensorAxis>& axes_of(int tensor) {
    const TensorSpec& spec = graph_.layout.tensors[tensor];
    return names_.tensors.try_emplace(spec.name, spec.shape.size()).first->second;
  }

  /// The last dense input, `numeric`, is a vector of floats that holds all numeric features. In a
  /// two-tower model, `query_numeric` and `item_numeric` each hold one tower's share of them.
  [[nodiscard]] AxisNames name_numeric_input(const GraphLayer& layer) const {
    if (layer.name == "numeric") return numbers_.per_float;
    const std::vector<Tower>& float_towers = graph_.schema.dense.back().towers;
    AxisNames names;
    for (size_t index = 0; index < float_towers.size(); ++index) {
      if (layer.name == numeric_input_of(float_towers[index]))
        names.push_back(numbers_.per_float[index]);
    }
    return names;
  }

  /// An embedding layer outputs [fields, dim] if all its id fields have the same dim, and otherwise
  /// one concatenated vector. Both forms get the same names once flattened. For sequences, the
  /// output is [positions, fields × dim].
  [[nodiscard]] ValueNames name_embedding(const GraphLayer& layer) const {
    AxisNames fields;
    AxisNames vector;
    for (const Bag& bag : layer.bags) {  // A bag is the lookup of one id field in one table.
      const IdField& field = graph_.schema.ids[graph_.table_uses[bag.table].fields[bag.field]];
      fields.push_back({hash_text(field.name, hash_text(layer.name)), field.starts_at_zero});
      std::ranges::copy(flattened_names({{fields.back()}, numbered_names("", bag.dim)}),
                        std::back_inserter(vector));
    }
    const ValueNames own = own_names(layer);
    if (own.size() == 1) return {vector};
    if (layer.bags[0].combiner == Combiner::none) return {own[0], vector};
    return {fields, numbered_names("", layer.bags[0].dim)};
  }

  [[nodiscard]] ValueNames name_concatenation(const GraphLayer& layer) const {
    ValueNames names = outputs_[layer.inputs[0]];
    const int64_t axis = axis_of(layer, names);
    for (const int input : std::span(layer.inputs).subspan(1)) {
      std::ranges::copy(outputs_[input][axis], std::back_inserter(names[axis]));
    }
    return names;
  }

  [[nodiscard]] ValueNames name_repeat(const GraphLayer& layer, ValueNames names) const {
    names.insert(names.begin(), own_names(layer).front());
    return names;
  }

  [[nodiscard]] ValueNames name_sum(const GraphLayer& layer, ValueNames names) const {
    if (names.size() == 1) return own_names(layer);
    names.erase(names.begin() + axis_of(layer, names));
    return names;
  }

  /// A `members` layer makes a flattened copy of its input for each member of an ensemble, scaled
  /// by a weight of shape [members, columns].
  ValueNames name_members(const GraphLayer& layer, const ValueNames& input) {
    axes_of(layer.tensors[0])[1].names = input[0];
    return {numbered_names("", layer.settings.integer("count")), flattened_names(input)};
  }

  /// `is_summed` marks the axis of a weight along which the layer adds up its input.
  ValueNames name_dense(const GraphLayer& layer, ValueNames names) {
    axes_of(layer.tensors[0]).back() = {.names = names.back(), .is_summed = true};
    names.back() = own_names(layer).back();
    for (AxisNames& axis : names) forget_zeros(axis);
    return names;
  }

  /// A `bins` layer embeds each numeric column by its bins. Its weight is
  /// [columns, the most bins of any column + 1, dim]. If no feature has bins fitted to the data,
  /// each float of the numeric input counts as a column.
  ValueNames name_bins(const GraphLayer& layer) {
    const Shape& shape = graph_.layout.tensors[layer.tensors[0]].shape;
    const AxisNames& columns =
        numbers_.per_binned_column.empty() ? numbers_.per_float : numbers_.per_binned_column;
    axes_of(layer.tensors[0]) = {{columns}, {numbered_names("", shape[1])}, {}};
    return {columns, numbered_names(layer.name, shape[2])};
  }

  /// Names a layer that keeps each value at its index. The last axes of its weight tensors are
  /// those of its input, except that a `cross` layer's square weight has the input's axis twice.
  ValueNames name_order_keeping(const GraphLayer& layer, ValueNames names) {
    for (const int tensor : layer.tensors) {
      std::vector<TensorAxis>& axes = axes_of(tensor);
      const Shape& shape = graph_.layout.tensors[tensor].shape;
      if (layer.type == "cross" && axes.size() == 2) {
        axes = {{names[0]}, {.names = names[0], .is_summed = true}};
        continue;
      }
      for (size_t back = 1; back <= std::min(axes.size(), names.size()); ++back) {
        const AxisNames& axis = names[names.size() - back];
        if (std::ssize(axis) == shape[shape.size() - back]) axes[axes.size() - back].names = axis;
      }
    }
    if (layer.type == "sigmoid" || layer.type == "layer_norm") {
      std::ranges::for_each(names, forget_zeros);
    }
    return names;
  }

  /// `starts_at_zero` marks values that are 0 at first, since they come from zero-initialised
  /// embedding rows. This clears the mark after a layer that can turn a 0 into another value.
  static void forget_zeros(AxisNames& axis) {
    for (IndexName& name : axis) name.starts_at_zero = false;
  }

  /// Names a layer through which the columns cannot be followed. Keeps a hash of each input's
  /// names, so that a change in the input can be detected.
  ValueNames name_opaque(const GraphLayer& layer) {
    for (const int input : layer.inputs) {
      uint64_t& hash = names_.opaque_inputs[{layer.name, graph_.layers[input].name}];
      for (const AxisNames& axis : outputs_[input]) {
        for (const IndexName& name : axis) hash = hash_pair(hash, name.hash);
      }
    }
    return own_names(layer);
  }

  const Graph& graph_;
  const NumericInputNames& numbers_;
  std::vector<ValueNames> outputs_;  // By layer.
  GraphNames names_;
};

}  // namespace

GraphNames name_axes(const Graph& graph, const NumericInputNames& numbers) {
  return AxisNamer(graph, numbers).name();
}

}  // namespace edl
