// Imports ONNX's RNN, GRU and LSTM operators, unrolled over the time steps of their input.
// `call[i]` is the operator's input i: 0 the sequence, 1 the input weights, 2 the recurrent
// weights, 3 the biases, 4 the sequence lengths, 5 and 6 the initial hidden and cell states, and
// 7 the peephole weights.
#include <algorithm>

#include "core/base/text.h"
#include "core/onnx_import/call.h"

namespace edl::onnx_import {
namespace {

/// Both members are [records, hidden]. Only an LSTM has a cell.
struct RecurrentState {
  Var hidden;
  Var cell;
};

/// One direction of a layer.
struct Direction {
  const Call& call;
  int64_t index;   // 0, or 1 for the reverse direction of a bidirectional layer.
  Size width;      // The hidden size.
  Var recurrence;  // [hidden, gates · hidden]
  Var bias;        // [gates · hidden]: the recurrent bias. Null if folded into the input's bias.

  /// The columns of `gates` that belong to `count` gates, from gate number `first` on.
  [[nodiscard]] Var gate(Var gates, int64_t first, int64_t count = 1) const {
    return ops::slice(gates, {-1, width * first, width * count});
  }

  /// The node's `activations` attribute lists `count` functions for each direction. Applies this
  /// direction's function number `which`, or `fallback` if the list lacks it.
  [[nodiscard]] Var activate(Var x, int64_t which, int64_t count, Function fallback) const {
    if (call.node.find_attribute("clip")) {
      const float bound = call.node.real("clip", 0);
      x = ops::at_most(ops::at_least(x, ops::scalar_like(x, -bound)), ops::scalar_like(x, bound));
    }
    const Attribute* names = call.node.find_attribute("activations");
    const int64_t position = (index * count) + which;
    if (!names || position >= std::ssize(names->texts)) return ops::apply(fallback, x);
    const std::string name = lowercase(names->texts[position]);
    if (name == "relu") return ops::relu(x);
    require(name == "tanh" || name == "sigmoid",
            "has the unsupported activation " + backticked(name));
    return ops::apply(name == "tanh" ? Function::tanh : Function::sigmoid, x);
  }
};

RecurrentState rnn_step(const Direction& layer, Var x, const RecurrentState& state) {
  return {layer.activate(x + ops::matmul(state.hidden, layer.recurrence), 0, 1, Function::tanh)};
}

/// The gates are update, reset and candidate.
RecurrentState gru_step(const Direction& layer, Var x, const RecurrentState& state) {
  const bool resets_last = layer.call.node.integer("linear_before_reset", 0) != 0;
  Var mixed = ops::matmul(state.hidden,
                          resets_last ? layer.recurrence : layer.gate(layer.recurrence, 0, 2));
  if (layer.bias) mixed = mixed + layer.bias;
  const Var gates =
      layer.activate(layer.gate(x, 0, 2) + layer.gate(mixed, 0, 2), 0, 2, Function::sigmoid);
  const Var reset = layer.gate(gates, 1);
  const Var past = resets_last ? reset * layer.gate(mixed, 2)
                               : ops::matmul(reset * state.hidden, layer.gate(layer.recurrence, 2));
  const Var candidate = layer.activate(layer.gate(x, 2) + past, 1, 2, Function::tanh);
  return {candidate + (layer.gate(gates, 0) * (state.hidden - candidate))};
}

/// The gates are input, output, forget and candidate.
RecurrentState lstm_step(const Direction& layer, Var x, const RecurrentState& state) {
  const Call& call = layer.call;
  const Var gates = x + ops::matmul(state.hidden, layer.recurrence);
  const auto gate_value = [&](int64_t which, Var cell) {
    Var gate = layer.gate(gates, which);
    if (call.has(7))
      gate = gate + (cell * layer.gate(slice_at_index(call[7], 0, layer.index), which));
    return layer.activate(gate, 0, 3, Function::sigmoid);
  };
  const Var input = gate_value(0, state.cell);
  const Var forget =
      call.node.integer("input_forget", 0) == 0 ? gate_value(2, state.cell) : 1 - input;
  const Var cell =
      (forget * state.cell) + (input * layer.activate(layer.gate(gates, 3), 1, 3, Function::tanh));
  return {gate_value(1, cell) * layer.activate(cell, 2, 3, Function::tanh), cell};
}

using Step = RecurrentState (*)(const Direction&, Var, const RecurrentState&);

bool records_come_first(const Call& call) { return call.node.integer("layout", 0) != 0; }

/// Appends each time step of `x` to `steps`. Halving `x` recursively lets the backward pass join
/// the gradients of n steps in O(n log n) time and not in O(n²).
void add_steps(Var x, Vars& steps) {
  const int64_t count = x.dim(1).fixed();
  if (count == 1) {
    steps.push_back(squeeze(x, 1));
    return;
  }
  add_steps(ops::slice(x, {1, 0, count / 2}), steps);
  add_steps(ops::slice(x, {1, count / 2, count - (count / 2)}), steps);
}

/// x: [records, steps, features]. Returns the outputs [records, steps, hidden], the last hidden
/// state and the last cell state.
Vars run_direction(const Call& call, Step step, Var x, int64_t index, bool is_reversed) {
  const Var recurrence = ops::transpose(slice_at_index(call[2], 0, index), {1, 0});
  Direction layer{call, index, recurrence.dim(0), recurrence};
  Var projected = ops::matmul(x, ops::transpose(slice_at_index(call[1], 0, index), {1, 0}));
  if (call.has(3)) {
    const Var biases = ops::reshape(slice_at_index(call[3], 0, index), {2, recurrence.dim(1)});
    if (call.node.integer("linear_before_reset", 0) != 0) layer.bias = slice_at_index(biases, 0, 1);
    projected = projected + (layer.bias ? slice_at_index(biases, 0, 0) : ops::sum(biases, {0}));
  }
  const Var zeros = ops::broadcast(ops::scalar_like(x, 0), {x.dim(0), layer.width});
  const auto initial = [&](size_t input) {
    return call.has(input) ? slice_at_index(call[input], records_come_first(call) ? 1 : 0, index)
                           : zeros;
  };
  RecurrentState state{initial(5), initial(6)};
  Vars steps;
  add_steps(projected, steps);
  for (int64_t count = 0; count < std::ssize(steps); ++count) {
    const int64_t at = is_reversed ? std::ssize(steps) - 1 - count : count;
    RecurrentState next = step(layer, steps[at], state);
    Var output = next.hidden;
    if (call.has(4)) {
      const Var is_live = ops::unsqueeze(greater(call[4], ops::size_value(call.program(), at)), 1);
      output = ops::where(is_live, output, zeros);
      next = {ops::where(is_live, next.hidden, state.hidden),
              next.cell ? ops::where(is_live, next.cell, state.cell) : Var()};
    }
    steps[at] = ops::unsqueeze(output, 1);
    state = next;
  }
  return {ops::concatenate(steps, 1), state.hidden, state.cell ? state.cell : zeros};
}

template <Step StepFunction>
Vars recurrent(const Call& call) {
  const Var x =
      ops::transpose(call[0], records_come_first(call) ? ops::Axes{0, 1, 2} : ops::Axes{1, 0, 2});
  require(x.dim(1).is_fixed(),  // A fixed size does not depend on the number of records.
          "steps through the records: PyTorch's layers need batch_first=True for inputs of "
          "[records, steps, features]");
  require(x.dim(1).count > 0 && x.dim(1).count <= 65536, "needs 1 to 65,536 steps");
  const std::string direction = call.node.text("direction", "forward");
  std::array<Vars, 3> parts;  // Each of `run_direction`'s three results, by direction.
  for (int64_t index = 0; index < (direction == "bidirectional" ? 2 : 1); ++index) {
    const Vars results =
        run_direction(call, StepFunction, x, index, index == 1 || direction == "reverse");
    for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(ops::unsqueeze(results[i], -2));
  }
  Vars outputs;
  for (const Vars& part : parts) {
    const Var joined = ops::concatenate(part, -2);
    outputs.push_back(records_come_first(call) ? joined : ops::move_axis(joined, 0, -2));
  }
  return outputs;
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"GRU", recurrent<gru_step>}, {"LSTM", recurrent<lstm_step>}, {"RNN", recurrent<rnn_step>}};
}

}  // namespace edl::onnx_import
