// Each ONNX operator is imported by a function, which adds the equivalent operations to the graph
// being built. This file has those functions' argument (`Call`), their helpers and their table.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/onnx_import/file.h"
#include "core/ops/ops.h"

namespace edl::onnx_import {

/// Arithmetic on shapes that hold the batch size is constant-folded by evaluating it at each of
/// these batch sizes. Three results are enough to recognise count · batch_size^power. The large
/// size is a power of two, which stays exact where a shape passes through floats.
inline constexpr std::array<int64_t, 3> probe_batch_sizes{1, 3, 65536};
using Probes = std::array<Var, probe_batch_sizes.size()>;  // A value at each of those batch sizes.

/// Uniform random numbers in [low, low + width).
struct UniformRange {
  Var low;
  double width = 1;
};

/// The state of one import. A Var is a tensor in the graph being built. The maps hold further facts
/// about some Vars, and are keyed by the Var's id.
struct Context {
  const File& file;
  GraphEditor& editor;
  std::function<Vars(const Body&)> add_branch;  // Imports a branch of an If node.
  std::set<std::string> tables;  // The embedding tables that live on the parameter servers.

  std::map<int, Probes> probes;          // For Vars computed from the batch size.
  std::map<int, Vars> sequences;         // An ONNX sequence's items. Its own Var is a placeholder.
  std::map<int, Var> sigmoid_arguments;  // For the result of a sigmoid: its argument.
  std::map<int, UniformRange> uniforms;  // For Vars of uniform random numbers.
  std::map<int, Var> chances;            // The probability that a random boolean is true.
  std::set<int> noise;                   // Vars computed from random numbers and constants alone.

  int64_t constant_elements = 0;  // The total that `Call::reserve_constant` has allowed.
};

/// One node with its operands. Methods throw an OperandError, printed after the node's name.
struct Call {
  Context& context;
  const Node& node;
  Vars inputs;

  [[nodiscard]] Program& program() const;  // The operations of the graph being built.
  [[nodiscard]] int64_t opset() const { return context.file.opset; }
  [[nodiscard]] bool wants_output(size_t output) const {
    return output < node.outputs.size() && !node.outputs[output].empty();
  }

  /// Whether the input at `index` is given. `operator[]` returns that input.
  [[nodiscard]] bool has(size_t index) const { return index < inputs.size() && inputs[index]; }
  [[nodiscard]] Var operator[](size_t index) const;
  /// Every input. There is at least one.
  [[nodiscard]] const Vars& all_inputs() const;

  /// These five methods read the elements of an input, which must be known before the model runs.
  /// A Size may depend on the batch size, and Dims is a list of Sizes.
  [[nodiscard]] Dims sizes(size_t index) const;
  [[nodiscard]] Shape integers(size_t index) const;
  [[nodiscard]] std::vector<double> numbers(size_t index) const;
  [[nodiscard]] Size value_as_size(size_t index) const;
  [[nodiscard]] double number(size_t index) const;
  /// A list that older opsets have as an attribute, and newer ones as an input.
  [[nodiscard]] Shape integers(size_t index, std::string_view attribute) const;

  /// A vector of these sizes, which `sizes()` can read back even if they depend on the batch size.
  [[nodiscard]] Var from_sizes(const Dims& sizes) const;
  /// Call this before computing a constant of that many `numbers`. Throws if such constants add up
  /// to more than any real model needs.
  void reserve_constant(Size numbers) const;
};

/// The value of a constant with one element.
std::optional<double> known_number(Var x);

/// Throws an OperandError with the message `otherwise` if `condition` is false.
void require(bool condition, const std::string& otherwise);
/// Returns the axes with negative ones resolved. Throws if one is out of range or repeats.
ops::Axes checked_axes(const ops::Axes& axes, int rank);
/// The axes from `first` up to `end`, which is left out.
ops::Axes axes_between(int first, int end);

Var greater(Var a, Var b);
Var squeeze(Var x, int axis);
/// The slice of `x` at `index` along `axis`, with that axis removed.
Var slice_at_index(Var x, int axis, int64_t index);
/// Reshapes `vector` to broadcast along `axis` of a tensor of rank `rank`.
Var reshape_along_axis(Var vector, int axis, int rank);
/// The axes before `axis` become the rows of a matrix, and the others its columns.
Var as_matrix(Var x, int axis);
/// Adds `value` at both ends of an axis. A negative `before` or `after` crops that end.
Var pad_axis(Var x, int axis, int64_t before, int64_t after, Var value);
/// A square root whose gradient at 0 is 0, as for PyTorch's norms.
Var sqrt_with_safe_gradient(Var squares);
/// result[i, j, k] = x[i, indices[i, j, k], k], for the axis 1.
Var take_along(Var x, Var indices, int axis);

/// An ONNX operator and the function that imports it. A function that returns several outputs may
/// leave out those for which `Call::wants_output` is false.
struct Operator {
  Operator(std::string_view op, Var (*function)(const Call&)) : name(op), one(function) {}
  Operator(std::string_view op, Vars (*function)(const Call&)) : name(op), several(function) {}

  [[nodiscard]] Vars add(const Call& call) const { return one ? Vars{one(call)} : several(call); }

  std::string_view name;
  Var (*one)(const Call&) = nullptr;
  Vars (*several)(const Call&) = nullptr;
};
using Operators = std::vector<Operator>;

Operators activation_operators();
Operators arithmetic_operators();
Operators convolution_operators();
Operators function_operators();  // Elementwise functions of one input, such as Exp and Sin.
Operators indexing_operators();
Operators normalization_operators();
Operators pooling_operators();
Operators product_operators();  // MatMul, Gemm and Einsum.
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resizing_operators();
Operators shape_operators();
Operators slicing_operators();
Operators source_operators();  // Constant, Range, Shape and others that create tensors.

const std::map<std::string_view, Operator>& operator_table();

/// If the node turns random numbers into a mask, replaces `result` with a value that is the mask in
/// training, and the mask's expected value otherwise. That switches off dropout outside training,
/// in whatever form it was written.
void make_dropout_training_only(const Call& call, Var& result);

/// Adds all the file's nodes to the graph, and returns the model's outputs.
Vars build_file(const File& file, GraphEditor& editor, const OnnxBuildOptions& options);

}  // namespace edl::onnx_import
