// Imports ONNX's random operators. Outside training each gives its expected value, so predictions
// are not random. To switch off dropout in whatever form it has, the import's context tracks
// random Vars by id: `uniforms` has the range of uniform numbers, `chances` the probability that a
// random boolean is true, and `noise` the Vars made of random numbers and constants alone.
// A `Call` is the node being imported: `call[i]` is its input i, and `call.has(i)` tests for it.
#include <algorithm>
#include <numbers>

#include "core/base/hash.h"
#include "core/onnx_import/call.h"

namespace edl::onnx_import {
namespace {

/// The id of the node's random stream. `part` tells several draws of one node apart.
uint64_t stream_of(const Call& call, uint64_t part = 0) {
  for (const std::string& output : call.node.outputs) part = hash_text(output, part);
  return part;
}

Var uniform_numbers(const Call& call, const Dims& dims, uint64_t part = 0) {
  return ops::random_uniform(call.program(), dims, stream_of(call, part));
}

Dims random_dims(const Call& call) {
  return call.has(0) ? call[0].dims() : dims_of(call.node.integers("shape"));
}

Vars import_dropout(const Call& call) {
  const Var x = call[0];
  double rate = call.has(1) ? call.number(1) : call.node.real("ratio", 0.5F);
  require(rate >= 0 && rate <= 1, "has a rate outside [0, 1]");
  if (call.node.integer(eval_mode_attribute, 0) != 0) rate = 0;  // The node stays in eval mode.
  const auto dropped = [&](Var v) {
    return rate == 1 ? ops::when_training(v * 0, v) : ops::dropout(v, rate, stream_of(call));
  };
  if (!call.wants_output(1)) return {dropped(x)};
  const Var factors = dropped(ops::filled_like(x, 1));
  return {x * factors, ops::cast(factors, ElementType::boolean)};
}

Var draw_uniform(const Call& call) {
  const double low = call.node.real("low", 0);
  const double width = call.node.real("high", 1) - low;
  Var drawn = uniform_numbers(call, random_dims(call));
  if (low != 0 || width != 1) drawn = (drawn * width) + low;
  const Var y = ops::when_training(drawn, ops::filled_like(drawn, low + (width / 2)));
  call.context.uniforms[y.id] = {ops::scalar_like(y, low), width};
  call.context.noise.insert(y.id);
  return y;
}

/// Box and Muller's transform.
Var draw_normal(const Call& call) {
  const Dims dims = random_dims(call);
  const Var radius = ops::apply(Function::sqrt, ops::log(1 - uniform_numbers(call, dims, 1)) * -2);
  const Var angle = uniform_numbers(call, dims, 2) * (2 * std::numbers::pi);
  const Var drawn = radius * ops::apply(Function::cos, angle) * call.node.real("scale", 1);
  return ops::when_training(drawn, ops::filled_like(drawn, 0)) + call.node.real("mean", 0);
}

Var draw_bernoulli(const Call& call) {
  const Var chance = call[0];
  const Var drawn = ops::less(uniform_numbers(call, chance.dims()), chance);
  const ElementType type = element_type_of(call.node.integer("dtype", 0)).value_or(chance.type());
  const Var y = type == ElementType::float32
                    ? ops::when_training(ops::cast(drawn, type), chance)
                    : ops::when_training(drawn, greater(chance, ops::scalar_like(chance, 0.5)));
  if (type != ElementType::float32) call.context.chances[y.id] = chance;
  call.context.noise.insert(y.id);
  return y;
}

/// Tracks the uniform numbers in input `side` (0 or 1) through sums and comparisons. Returns the
/// expected value of `result` if the operands' expected values would not give it, and else an empty
/// Var.
Var follow_uniform(const Call& call, size_t side, Var result) {
  const std::string& op = call.node.op;
  const UniformRange range = call.context.uniforms.at(call.inputs[side].id);
  if (op == "Floor" && range.width == 1) return range.low;
  if (op == "Add") call.context.uniforms[result.id] = {range.low + call[1 - side], range.width};
  if (op.starts_with("Less") || op.starts_with("Greater")) {
    const Var fraction = (call[1 - side] - range.low) / range.width;
    const Var below = ops::at_most(ops::relu(fraction), ops::scalar_like(fraction, 1));
    call.context.chances[result.id] = op.starts_with("Less") == (side == 0) ? below : 1 - below;
  }
  return {};
}

/// Tracks the random boolean in input 0 through Not and Cast. Returns the expected value of a float
/// `result` of Cast or Where, and else an empty Var.
Var follow_chance(const Call& call, Var result) {
  const std::string& op = call.node.op;
  const Var chance = call.context.chances.at(call[0].id);
  const bool is_float = result.type() == ElementType::float32;
  if (op == "Not") call.context.chances[result.id] = 1 - chance;
  if (op.starts_with("Cast") && !is_float) call.context.chances[result.id] = chance;
  if (op.starts_with("Cast") && is_float) return chance;
  return op == "Where" && is_float ? (chance * call[1]) + ((1 - chance) * call[2]) : Var();
}

/// Marks `result` as noise if it is made of noise and constants alone. Where alpha dropout applies
/// noise to data, returns the data, and else an empty Var. Alpha dropout keeps the variance and not
/// the mean, so outside training its noise must be left out altogether.
Var follow_noise(const Call& call, Var result) {
  std::set<int>& noise = call.context.noise;
  const auto is_noise = [&](Var x) { return noise.contains(x.id); };
  if (std::ranges::none_of(call.inputs, is_noise)) return {};
  const auto data = std::ranges::find_if(
      call.inputs, [&](Var x) { return x && !is_noise(x) && !x.constant_value(); });
  if (data == call.inputs.end() || call.node.op == "CastLike") noise.insert(result.id);
  const bool joins_data =
      data != call.inputs.end() && (call.node.op == "Mul" || call.node.op == "Add");
  return joins_data && call.node.module_type.ends_with("AlphaDropout") ? *data : Var();
}

}  // namespace

void make_dropout_training_only(const Call& call, Var& result) {
  Context& context = call.context;
  Var expected = follow_noise(call, result);
  for (size_t side = 0; side < std::min<size_t>(call.inputs.size(), 2); ++side) {
    if (context.uniforms.contains(call.inputs[side].id))
      expected = follow_uniform(call, side, result);
  }
  if (call.has(0) && context.chances.contains(call[0].id)) expected = follow_chance(call, result);
  if (!expected) return;
  const bool is_noise = context.noise.contains(result.id);
  result = ops::when_training(result, ops::broadcast(expected, result.dims()));
  if (is_noise) context.noise.insert(result.id);
}

Operators random_operators() {
  return {
      {"Bernoulli", draw_bernoulli},   {"Dropout", import_dropout},
      {"RandomNormal", draw_normal},   {"RandomNormalLike", draw_normal},
      {"RandomUniform", draw_uniform}, {"RandomUniformLike", draw_uniform},
  };
}

}  // namespace edl::onnx_import
