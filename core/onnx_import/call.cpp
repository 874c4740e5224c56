// Helpers for importing ONNX operators. A Call is one ONNX node with its inputs. An error's text
// has no subject, as the caller puts the node's name before it. A Var is a tensor in the graph
// being built, and `constant_value()` gives its value if that is a constant.
#include "core/onnx_import/call.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/graph/graph_editor.h"

namespace edl::onnx_import {
namespace {

/// The most elements, in all, of the constants that one import may compute.
constexpr int64_t max_constant_numbers = int64_t{1} << 25;
constexpr int64_t max_list_length = int64_t{1} << 16;

Tensor constant_list(Var x, const std::string& name) {
  const std::optional<Tensor> tensor = x.constant_value();
  require(tensor.has_value(), fmt::format("needs {} to be known before the model runs, but it "
                                          "follows from the data, the weights or the batch size",
                                          backticked(name)));
  require(tensor->count() <= max_list_length, "has too long a list in " + backticked(name));
  return *tensor;
}

Shape constant_integers(Var x, const std::string& name) {
  const std::span<int64_t> elements =
      constant_list(ops::cast(x, ElementType::int64), name).elements<int64_t>();
  return {elements.begin(), elements.end()};
}

/// A size that depends on the batch size is evaluated at three batch sizes, which gives its three
/// "probes". Finds the formula first · batch_size^power that fits them. The first batch size is 1.
Size size_from_probes(int64_t first, int64_t second, int64_t third) {
  for (int power = 0; power <= 2; ++power) {
    const Size size(first, power);
    if (power > 0 && (first > max_tensor_elements || first < -max_tensor_elements)) break;
    if (size.at(probe_batch_sizes[1]) == second && size.at(probe_batch_sizes[2]) == third)
      return size;
  }
  throw OperandError("needs a size that is neither fixed nor a multiple of the number of records");
}

}  // namespace

Program& Call::program() const { return context.editor.program(); }

Var Call::operator[](size_t index) const {
  if (!has(index)) throw OperandError(fmt::format("lacks its input {}", index));
  return inputs[index];
}

const Vars& Call::all_inputs() const {
  for (size_t index = 0; index < std::max<size_t>(inputs.size(), 1); ++index) {
    require(has(index), "lacks an input");
  }
  return inputs;
}

Shape Call::integers(size_t index) const {
  return constant_integers((*this)[index], node.input(index));
}

Shape Call::integers(size_t index, std::string_view attribute) const {
  return has(index) ? integers(index) : node.integers(attribute);
}

// Reads an input's elements as dimensions. `context.probes` has those that vary with batch size.
Dims Call::sizes(size_t index) const {
  const auto found = context.probes.find((*this)[index].id);
  if (found == context.probes.end()) return dims_of(integers(index));
  const auto at = [&](size_t probe) {
    return constant_integers(found->second[probe], node.inputs[index]);
  };
  const std::array values{at(0), at(1), at(2)};
  Dims dims;
  for (size_t i = 0; i < values[0].size(); ++i) {
    dims.push_back(size_from_probes(values[0][i], values[1][i], values[2][i]));
  }
  return dims;
}

std::vector<double> Call::numbers(size_t index) const {
  const Floats elements =
      constant_list(ops::cast((*this)[index], ElementType::float32), node.inputs[index]).floats();
  return {elements.begin(), elements.end()};
}

Size Call::value_as_size(size_t index) const {
  const Dims all = sizes(index);
  require(all.size() == 1, "needs a single number in " + backticked(node.inputs[index]));
  return all[0];
}

double Call::number(size_t index) const {
  const std::vector<double> all = numbers(index);
  require(all.size() == 1, "needs a single number in " + backticked(node.inputs[index]));
  return all[0];
}

// The reverse of `sizes`: makes a vector whose elements are `sizes`.
Var Call::from_sizes(const Dims& sizes) const {
  const auto at = [&](int64_t records) {
    Shape values;
    for (const Size size : sizes) values.push_back(size.at(records));
    return ops::integers(program(), {std::ssize(values)}, values);
  };
  if (std::ranges::all_of(sizes, &Size::is_fixed)) return at(1);
  Vars parts;
  for (const Size size : sizes)
    parts.push_back(ops::unsqueeze(ops::size_value(program(), size), 0));
  const Var result = ops::concatenate(parts, 0);
  context.probes[result.id] = {at(probe_batch_sizes[0]), at(probe_batch_sizes[1]),
                               at(probe_batch_sizes[2])};
  return result;
}

// Counts a constant of `numbers` elements against `max_constant_numbers`.
void Call::reserve_constant(Size numbers) const {
  require(
      numbers.fixed() >= 0 && numbers.fixed() <= max_constant_numbers - context.constant_elements,
      "is too large");
  context.constant_elements += numbers.fixed();
}

std::optional<double> known_number(Var x) {
  const std::optional<Tensor> tensor = x.constant_value();
  if (!tensor || tensor->count() != 1) return {};
  if (tensor->type == ElementType::int64)
    return static_cast<double>(tensor->elements<int64_t>()[0]);
  return tensor->floats()[0];
}

void require(bool condition, const std::string& otherwise) {
  if (!condition) throw OperandError(otherwise);
}

ops::Axes checked_axes(const ops::Axes& axes, int rank) {
  ops::Axes checked;
  for (const int64_t axis : axes) {
    require(axis >= -rank && axis < rank, fmt::format("has no axis {} among {}", axis, rank));
    checked.push_back(axis < 0 ? axis + rank : axis);
    require(std::ranges::count(checked, checked.back()) == 1, "names an axis twice");
  }
  return checked;
}

ops::Axes axes_between(int first, int end) {
  ops::Axes axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Var greater(Var a, Var b) { return ops::less(b, a); }

Var squeeze(Var x, int axis) {
  Dims dims = x.dims();
  require(x.dim(axis) == 1, fmt::format("cannot remove axis {} of {}", axis, dims_text(dims)));
  dims.erase(dims.begin() + x.axis(axis));
  return ops::reshape(x, dims);
}

Var slice_at_index(Var x, int axis, int64_t index) {
  return squeeze(ops::slice(x, {axis, index, 1}), axis);
}

/// Reshapes `vector` to broadcast along `axis` of a tensor with `rank` axes.
Var reshape_along_axis(Var vector, int axis, int rank) {
  Dims dims(rank - axis, 1);
  dims[0] = element_count(vector.dims());
  return ops::reshape(vector, dims);
}

Var as_matrix(Var x, int axis) {
  const Dims& dims = x.dims();
  return ops::reshape(x, {element_count(Dims(dims.begin(), dims.begin() + axis)),
                          element_count(Dims(dims.begin() + axis, dims.end()))});
}

/// A negative `before` or `after` crops instead.
Var pad_axis(Var x, int axis, int64_t before, int64_t after, Var value) {
  const auto border = [&](int64_t width) {
    Dims dims = x.dims();
    dims[axis] = width;
    return ops::broadcast(value, dims);
  };
  Vars parts{x};
  if (before > 0) parts.insert(parts.begin(), border(before));
  if (after > 0) parts.push_back(border(after));
  x = ops::concatenate(parts, axis);
  const Size start = Size(std::min<int64_t>(before, 0)) * -1;
  return ops::slice(x, {axis, start, x.dim(axis) - start + std::min<int64_t>(after, 0)});
}

/// A square root whose gradient at 0 is 0, and not infinite.
Var sqrt_with_safe_gradient(Var squares) {
  const Var zero = ops::scalar_like(squares, 0);
  const Var is_zero = ops::equal(squares, zero);
  const Var safe = ops::where(is_zero, ops::scalar_like(squares, 1), squares);
  return ops::where(is_zero, zero, ops::apply(Function::sqrt, safe));
}

const std::map<std::string_view, Operator>& operator_table() {
  static const std::map<std::string_view, Operator> table = [] {
    std::map<std::string_view, Operator> all;
    for (const Operators& group :
         {activation_operators(), arithmetic_operators(), convolution_operators(),
          function_operators(), indexing_operators(), normalization_operators(),
          pooling_operators(), product_operators(), random_operators(), recurrent_operators(),
          reduction_operators(), resizing_operators(), shape_operators(), slicing_operators(),
          source_operators()}) {
      for (const Operator& row : group) all.emplace(row.name, row);
    }
    return all;
  }();
  return table;
}

}  // namespace edl::onnx_import
