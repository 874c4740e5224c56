// Gives the code that builds one layer its inputs, settings and weights. An input is a *sequence*
// if it has a mask: booleans [records, length] that are false in the padding. `place` is the
// layer's location in a model file, and `owner` is the layer that the weights are named after.
// A layer's `sequence_field` is the index of the id feature that its sequence comes from.
#include "core/graph/layer_scope.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/hash.h"
#include "core/base/text.h"
#include "core/graph/params.h"
#include "core/ops/ops.h"

namespace edl {

// `id_limit` is set if the model fixes its embedding tables' row count. All ids are then below it.
LayerScope::LayerScope(GraphEditor& editor, std::string owner, std::optional<Place> place,
                       std::optional<int64_t> id_limit)
    : editor_(editor), owner_(std::move(owner)), place_(std::move(place)), id_limit_(id_limit) {
  for (const int index : layer().inputs) {
    inputs_.push_back(editor.program().var(graph().layers[index].output_id));
  }
}

uint64_t LayerScope::random_stream() const { return hash_text(layer().name); }

void LayerScope::fail(const std::string& problem, const std::string& hint) const {
  std::string given;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    given += fmt::format("{}{} from {}", i == 0 ? "; it gets " : " and ", shape_text(shape(i)),
                         backticked(graph().layers[layer().inputs[i]].name));
  }
  throw_invalid_model(
      fmt::format("layer {} ({}) {}{}", backticked(layer().name), layer().type, problem, given),
      hint, place_);
}

Var LayerScope::mask(size_t input) const {
  const int id = graph().layers[layer().inputs[input]].mask;
  return id < 0 ? Var() : editor_.program().var(id);
}

std::optional<size_t> LayerScope::first_sequence() const {
  for (size_t input = 0; input < inputs_.size(); ++input) {
    if (mask(input)) return input;
  }
  return std::nullopt;
}

void LayerScope::set_mask(Var mask) const {
  editor_.set_mask(mask, graph().layers[layer().inputs[*first_sequence()]].sequence_field);
}

void LayerScope::pass_masks_on(Var output) const {
  Var combined;  // True wherever any input's mask is.
  for (size_t input = 0; input < inputs_.size(); ++input) {
    const Var own = mask(input);
    if (!own) continue;
    if (output.rank() != 3 || output.dim(1) != own.dim(1)) refuse_sequence(input);
    combined = combined && combined.id != own.id ? ops::apply(Binary::maximum, combined, own) : own;
  }
  if (combined) set_mask(combined);
}

void LayerScope::refuse_sequence(size_t input) const {
  const GraphLayer& source = graph().layers[layer().inputs[input]];
  throw_needs_vector(fmt::format("layer {} ({})", backticked(layer().name), layer().type),
                     graph().schema.ids[source.sequence_field], place_);
}

void throw_needs_vector(const std::string& reader, const IdField& field,
                        const std::optional<Place>& place) {
  throw UserError(
      {.code = "invalid_model",
       .message = fmt::format("{} needs a vector, but `{}` makes {} a sequence", reader,
                              field.sequence_job_key, backticked(field.name)),
       .hint =
           "a `combiner` of \"mean\" makes one vector of a list, and `din` attends over it. In a "
           "graph, give a sequence an `embedding` of its own, and end it with `pool`, "
           "`target_attention` or `attention`",
       .place = place,
       .key = field.sequence_job_key});
}

void LayerScope::check_size(const Shape& shape, const std::string& what) const {
  double floats = 1;
  for (const int64_t size : shape) floats *= static_cast<double>(std::max<int64_t>(size, 0));
  if (shape.empty() || floats < 1) {
    fail(fmt::format("would have an empty {} of {}", what, shape_text(shape)), "");
  }
  if (floats > max_tensor_elements) {
    fail(fmt::format("is too large: its {} would be {}", what, shape_text(shape)),
         fmt::format("a tensor holds at most {} numbers", with_commas(max_tensor_elements)));
  }
}

Shape LayerScope::shape_of_rank(size_t rank, const std::string& wanted,
                                const std::string& hint) const {
  if (shape().size() != rank) fail("needs " + wanted, hint);
  return shape();
}

void LayerScope::require_equal_inputs() const {
  for (const Var other : inputs_) {
    if (other.dims() != input().dims()) fail("needs inputs of one shape", "");
  }
}

int64_t LayerScope::axis_setting(const std::string& name) const {
  const int64_t rank = input().rank() - 1;
  const int64_t axis = settings().integer(name);
  if (axis < -rank || axis >= rank) {
    fail(fmt::format("has no axis {}", axis), "axes count from 0, and leave out the records");
  }
  return 1 + (axis < 0 ? axis + rank : axis);
}

Var LayerScope::weight(const std::string& name, Shape shape, Initializer initializer) const {
  return weight({.name = name, .shape = std::move(shape), .initializer = initializer});
}

Var LayerScope::weight(TensorSpec tensor) const {
  check_size(tensor.shape, tensor.name);
  tensor.name = full_name(tensor.name);
  try {
    return editor_.weight(std::move(tensor));
  } catch (const OperandError& error) {
    fail(error.what(), "layers that share weights need inputs of the same size");
  }
}

std::string LayerScope::full_name(const std::string& name) const {
  return name.empty() ? owner_ : owner_ + '.' + name;
}

}  // namespace edl
