// Rewrites a training program (the graph of the forward and backward passes): recomputes cheap
// values in the backward pass to save memory, or rounds the factors of products to bfloat16.
#include "core/graph/training_rewrites.h"

#include <functional>
#include <map>

#include "core/base/mapped.h"
#include "core/ops/ops.h"
#include "core/ops/primitive.h"

namespace edl {
namespace {

/// Replaces some of the inputs of a node that is about to be copied. It may add nodes for them.
using InputRewrite = std::function<void(const Primitive& primitive, bool backward, Vars& inputs)>;

/// Copies the nodes that the roots (the program's results) need into `copy`, which must be empty.
/// The first `forward_nodes` nodes are the forward pass. A root that `has_destination` is written
/// to the caller's memory.
void copy_program(const TrainingProgram& from, TrainingProgram& copy, const InputRewrite& rewrite) {
  const Program& program = from.program;
  const std::vector<int> read_counts = program.count_readers(mapped(from.roots, &Root::value));
  Vars copies(program.value_count());
  for (int index = 0; index < std::ssize(program.nodes()); ++index) {
    const ProgramNode& node = program.nodes()[index];
    const ProgramValue* output = node.outputs.empty() ? nullptr : &program.value(node.outputs[0]);
    copy.program.set_layer(node.layer);
    if (output != nullptr && output->input) {
      copies[node.outputs[0]] = copy.program.input(output->type);
    } else if (output != nullptr && output->constant) {
      copies[node.outputs[0]] = copy.program.constant(output->type, *output->constant);
    } else if (Program::is_needed(node, read_counts)) {
      Vars inputs = mapped(node.inputs, [&](int id) { return copies[id]; });
      rewrite(*node.primitive, index >= from.forward_nodes, inputs);
      const Vars outputs =
          copy.program.add(node.primitive, inputs,
                           mapped(node.outputs, [&](int id) { return program.value(id).type; }));
      for (size_t i = 0; i < outputs.size(); ++i) copies[node.outputs[i]] = outputs[i];
    }
    if (index < from.forward_nodes)
      copy.forward_nodes = static_cast<int>(copy.program.nodes().size());
  }
  for (const Root& root : from.roots) {
    copy.roots.push_back({copies[root.value].id, root.has_destination});
  }
}

const ProgramNode& node_of(Var x) { return x.program->nodes()[x.program->value(x.id).node]; }

/// Adds a node that applies the primitive which computed `x` to `inputs`. The primitive must have
/// only one result.
Var repeat_node(Var x, const Vars& inputs, ElementType type) {
  return x.program->add(node_of(x).primitive, inputs, {{type, x.dims()}})[0];
}

/// Makes and caches a substitute for each value, such as a recomputed or a rounded copy. The
/// substitute of a view (a reshape, slice or the like) is the same view of its input's substitute.
class Substitutes {
 public:
  using Test = std::function<bool(Var)>;
  using Make = std::function<Var(Var)>;

  /// `make` gives the substitute of any value that `is_view` does not accept.
  Substitutes(Test is_view, Make make) : is_view_(std::move(is_view)), make_(std::move(make)) {}

  Var of(Var x) {
    Vars views;
    for (; !cache_.contains(x.id) && is_view_(x); x = x.operand(0)) views.push_back(x);
    if (!cache_.contains(x.id)) cache_[x.id] = make_(x);
    Var substitute = cache_[x.id];
    for (; !views.empty(); views.pop_back()) {
      const Var view = views.back();
      const bool is_unchanged = substitute.id == view.operand(0).id;
      substitute = is_unchanged ? view : repeat_node(view, {substitute}, substitute.type());
      cache_[view.id] = substitute;
    }
    return substitute;
  }

 private:
  Test is_view_;
  Make make_;
  std::map<int, Var> cache_;
};

}  // namespace

TrainingProgram with_recomputation(const TrainingProgram& training) {
  TrainingProgram copy;
  const auto is_forward = [&](Var x) { return copy.program.value(x.id).node < copy.forward_nodes; };
  Substitutes recomputed([&](Var x) { return x.primitive().traits().is_view && is_forward(x); },
                         [&](Var x) {
                           if (!x.primitive().traits().is_cheap_to_recompute || !is_forward(x))
                             return x;
                           return repeat_node(x, copy.program.vars(node_of(x).inputs), x.type());
                         });
  copy_program(training, copy, [&](const Primitive& /*primitive*/, bool backward, Vars& inputs) {
    if (!backward) return;
    for (Var& input : inputs) input = recomputed.of(input);
  });
  return copy;
}

TrainingProgram with_bfloat16_factors(const TrainingProgram& training) {
  TrainingProgram copy;
  Substitutes rounded(
      [](Var x) {
        // Treating a slice as a view would round the whole tensor that it is cut from.
        return x.primitive().traits().is_view &&
               element_count(x.dims()) == element_count(x.operand(0).dims());
      },
      [&](Var x) {
        if (!x.primitive().traits().can_write_bfloat16) return ops::cast(x, ElementType::bfloat16);
        return repeat_node(x, copy.program.vars(node_of(x).inputs), ElementType::bfloat16);
      });
  copy_program(training, copy, [&](const Primitive& primitive, bool /*backward*/, Vars& inputs) {
    for (const size_t factor : primitive.bfloat16_inputs(inputs)) {
      inputs[factor] = rounded.of(inputs[factor]);
    }
  });
  return copy;
}

}  // namespace edl
