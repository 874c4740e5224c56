// Rewrites of a computation graph (a Program). `readers` counts the uses of each value, by its id,
// and `roots` are the values that the caller needs. A primitive's `with_bias` and `followed_by`
// return its fused form, or null if there is no such kernel.
#include "core/graph/passes.h"

#include <algorithm>

#include "core/ops/training.h"

namespace edl {
namespace {

const ProgramNode& producer_of(const Program& program, int id) {
  return program.nodes()[program.value(id).node];
}

/// Follows `id` back through identity nodes whose output has one reader, and returns the value
/// reached.
int without_identities(const Program& program, int id, const std::vector<int>& readers) {
  while (readers[id] == 1 && producer_of(program, id).primitive->traits().name == "identity") {
    id = producer_of(program, id).inputs[0];
  }
  return id;
}

/// Whether `bias` is one contiguous row, as long as the last axis of `x`, whose addition leaves the
/// shape of `x` unchanged.
bool is_bias_of(Var bias, Var x) {
  if (bias.rank() == 0 || bias.rank() > x.rank() || !x.dim(-1).is_fixed() ||
      bias.dim(-1) != x.dim(-1) || element_count(bias.dims()) != x.dim(-1)) {
    return false;
  }
  while (bias.primitive().traits().is_view) {
    const std::string_view name = bias.primitive().traits().name;
    if (name != "reshape" && name != "transpose") return false;
    if (name == "transpose" && std::ranges::count(bias.dims(), 1) < bias.rank() - 1) return false;
    bias = bias.operand(0);
  }
  return true;
}

/// Fuses the addition of a bias, node `sum`, into the matrix product before it. The result
/// replaces the sum and not the product, because the bias may be computed after the product.
void fuse_bias(Program& program, int sum, const std::vector<int>& readers) {
  const std::vector<int> terms = program.nodes()[sum].inputs;
  for (const size_t side : {0, 1}) {
    const ProgramNode& product = producer_of(program, terms[side]);
    const PrimitivePtr fused = readers[terms[side]] == 1 ? product.primitive->with_bias() : nullptr;
    if (!fused || !is_bias_of(program.var(terms[1 - side]), program.var(terms[side]))) continue;
    std::vector<int> inputs = product.inputs;
    inputs.push_back(terms[1 - side]);
    program.replace(sum, fused, inputs);
    return;
  }
}

/// Fuses the activation `function` at `node` into the kernel that produces its input.
void fuse_function(Program& program, int node, Function function, const std::vector<int>& readers) {
  const int input = program.nodes()[node].inputs[0];
  const int x = without_identities(program, input, readers);
  const ProgramNode& producer = producer_of(program, x);
  if (readers[x] != 1 || producer.outputs[0] != x) return;
  if (const PrimitivePtr fused = producer.primitive->followed_by(function)) {
    program.replace(program.value(x).node, fused, producer.inputs);
    program.replace(node, ops::identity_primitive(), {input});
  }
}

}  // namespace

// Replaces each node that selects between a training and an inference value by one of the two.
void choose_mode(Program& program, bool training) {
  for (int index = 0; index < std::ssize(program.nodes()); ++index) {
    const ProgramNode& node = program.nodes()[index];
    if (dynamic_cast<const ops::WhenTraining*>(node.primitive.get()) == nullptr) continue;
    program.replace(index, ops::identity_primitive(), {node.inputs[training ? 0 : 1]});
  }
}

void fuse(Program& program, const std::vector<int>& roots) {
  const std::vector<int> readers = program.count_readers(roots);
  for (int index = 0; index < std::ssize(program.nodes()); ++index) {
    const ProgramNode& node = program.nodes()[index];
    if (!Program::is_needed(node, readers)) continue;
    if (node.primitive->traits().name == "add") fuse_bias(program, index, readers);
    // A primitive has a `function` if all it does is apply an elementwise one, such as ReLU.
    if (const std::optional<Function> function = node.primitive->function()) {
      fuse_function(program, index, *function, readers);
    }
  }
}

}  // namespace edl
