// Plans a tensor program's steps (kernel calls) and packs their buffers into one arena. A view,
// such as a transpose, becomes strides over its input's buffer, and every other operation becomes
// a step. Each output of a step gets a buffer, which may reuse the memory of an input that no later
// step reads. A root is a value that the caller wants computed.
#include "core/graph/memory_plan.h"

#include <algorithm>
#include <map>

#include "core/graph/arena.h"
#include "core/ops/primitive.h"
#include "core/tensor/strided.h"

namespace edl {
namespace {

class Copy final : public Primitive {
 public:
  Copy() : Primitive({.name = "copy", .takes_strides = true}) {}
  void run(const KernelCall& call) const override { copy_tensor(call.inputs[0], call.outputs[0]); }
};

class MemoryPlanner {
 public:
  MemoryPlanner(const Program& program, const std::vector<Root>& roots)
      : program_(program), roots_(roots), places_(program.value_count()) {
    std::vector<int> values;
    for (size_t root = 0; root < roots.size(); ++root) {
      values.push_back(roots[root].value);
      roots_by_value_.emplace(roots[root].value, root);
    }
    readers_ = program.count_readers(values);
    plan_.roots.resize(roots.size());
    buffers_.resize(program.input_count());  // Buffer i is the program's input i.
    plan_.buffers.resize(program.input_count());
  }

  MemoryPlan plan(int64_t max_records) {
    for (node_ = 0; node_ < std::ssize(program_.nodes()); ++node_) {
      const ProgramNode& node = program_.nodes()[node_];
      if (!Program::is_needed(node, readers_)) continue;
      place_outputs(node);
      for (const int id : node.outputs) {
        const auto [first, last] = roots_by_value_.equal_range(id);
        for (auto entry = first; entry != last; ++entry) place_root(entry->second);
      }
    }
    for (const PlannedRoot& root : plan_.roots) buffers_[root.operand.buffer].block.last = SIZE_MAX;
    for (size_t step = 0; step < plan_.steps.size(); ++step) work_in_place(step);
    pack(max_records);
    return std::move(plan_);
  }

 private:
  struct Buffer {
    bool in_arena = false;
    Size bytes;             // Symbolic: count · (minibatch size)^records_power.
    ArenaBlock block;       // Its `first` and `last` are the steps between which it is in use.
    int owner = no_buffer;  // The buffer whose memory this one has taken over.
  };

  static Size bytes_of(const TensorLayout& layout) {
    return element_count(layout.dims) * element_bytes(layout.type);
  }

  PlannedOperand new_buffer(const TensorLayout& layout, bool in_arena) {
    const size_t step = plan_.steps.size();
    buffers_.push_back({in_arena, bytes_of(layout), {.first = step, .last = step}});
    plan_.buffers.emplace_back();
    return {static_cast<int>(buffers_.size()) - 1, layout};
  }

  void add_step(PrimitivePtr primitive, const std::vector<PlannedOperand>& inputs,
                const std::vector<PlannedOperand>& outputs) {
    for (const PlannedOperand& input : inputs)
      buffers_[input.buffer].block.last = plan_.steps.size();
    plan_.steps.push_back({std::move(primitive), node_, program_.nodes()[node_].layer,
                           plan_.operands.size(), inputs.size(), outputs.size()});
    plan_.operands.insert(plan_.operands.end(), inputs.begin(), inputs.end());
    plan_.operands.insert(plan_.operands.end(), outputs.begin(), outputs.end());
  }

  PlannedOperand copy_of(const PlannedOperand& from) {
    PlannedOperand to =
        new_buffer(TensorLayout::row_major(from.layout.type, from.layout.dims), /*in_arena=*/true);
    add_step(std::make_shared<Copy>(), {from}, {to});
    return to;
  }

  /// Copies the value into row-major order if it is in another. Later steps use that copy too.
  const PlannedOperand& row_major(int id) {
    if (!places_[id].layout.is_row_major()) places_[id] = copy_of(places_[id]);
    return places_[id];
  }

  [[nodiscard]] TensorLayout contiguous_layout(int id) const {
    const TensorType& type = program_.value(id).type;
    return TensorLayout::row_major(type.element, type.dims);
  }

  void place_outputs(const ProgramNode& node) {
    const PrimitiveTraits& traits = node.primitive->traits();
    const int id = node.outputs.empty() ? -1 : node.outputs[0];
    if (id >= 0 && program_.value(id).input) {
      places_[id] = {*program_.value(id).input, contiguous_layout(id)};
    } else if (id >= 0 && program_.value(id).constant) {
      places_[id] = new_buffer(contiguous_layout(id), /*in_arena=*/false);
      plan_.buffers.back().constant = *program_.value(id).constant;
    } else if (traits.is_view) {
      const Dims& dims = program_.value(id).type.dims;
      std::optional<TensorLayout> view = node.primitive->view(places_[node.inputs[0]].layout, dims);
      if (!view) view = node.primitive->view(row_major(node.inputs[0]).layout, dims);
      places_[id] = {places_[node.inputs[0]].buffer, *view};
    } else {
      place_step(node);
    }
  }

  void place_step(const ProgramNode& node) {
    const PrimitiveTraits& traits = node.primitive->traits();
    std::vector<PlannedOperand> inputs;
    inputs.reserve(node.inputs.size());
    for (const int id : node.inputs) {
      inputs.push_back(traits.takes_strides ? places_[id] : row_major(id));
    }
    std::vector<PlannedOperand> outputs;
    // A step with only empty outputs is left out, unless it has a side effect.
    bool must_run = traits.has_effect;
    for (const int id : node.outputs) {
      // An output that may overwrite an input needs a buffer even if nothing reads it.
      const bool in_place = traits.in_place_inputs != 0 && outputs.size() == traits.in_place_output;
      places_[id] = readers_[id] > 0 || in_place
                        ? new_buffer(contiguous_layout(id), /*in_arena=*/true)
                        : PlannedOperand{no_buffer, contiguous_layout(id)};
      outputs.push_back(places_[id]);
      must_run |= element_count(places_[id].layout.dims) != 0;
    }
    if (must_run) add_step(node.primitive, inputs, outputs);
  }

  /// Whether the operand is all of a buffer in the arena, in order.
  [[nodiscard]] bool fills_its_block(const PlannedOperand& operand) const {
    const Buffer& buffer = buffers_[operand.buffer];
    return buffer.in_arena && operand.layout.is_row_major() && operand.layout.offset.empty() &&
           bytes_of(operand.layout) == buffer.bytes;
  }

  /// If the caller supplies memory for a root (its destination), the step that computes the root
  /// writes straight there where possible.
  void place_root(size_t root) {
    PlannedOperand place = row_major(roots_[root].value);
    if (roots_[root].has_destination) {
      if (!fills_its_block(place)) place = copy_of(place);
      buffers_[place.buffer].in_arena = false;
    }
    // The root's value is final once the step that writes its buffer has run.
    const size_t final_after_steps =
        std::min(buffers_[place.buffer].block.first + 1, plan_.steps.size());
    plan_.roots[root] = {place, final_after_steps};
  }

  /// Lets the output of step `index` take over the memory of an input that no later step reads.
  /// `in_place_inputs` has a bit for each input that the output `in_place_output` may overwrite.
  void work_in_place(size_t index) {
    const PlannedStep& step = plan_.steps[index];
    const PrimitiveTraits& traits = step.primitive->traits();
    if (traits.in_place_inputs == 0) return;
    const std::span inputs =
        std::span(plan_.operands).subspan(step.first_operand, step.input_count);
    const PlannedOperand& output =
        plan_.operands[step.first_operand + step.input_count + traits.in_place_output];
    Buffer& output_buffer = buffers_[output.buffer];
    for (size_t i = 0; i < inputs.size() && output_buffer.in_arena; ++i) {
      const PlannedOperand& input = inputs[i];
      const auto clashes = [&](const PlannedOperand& other) {
        const bool may_be_shared = (traits.in_place_inputs >> (&other - inputs.data()) & 1U) != 0;
        return other.buffer == input.buffer && (other.layout != input.layout || !may_be_shared);
      };
      const Buffer& input_buffer = buffers_[input.buffer];
      if (input_buffer.block.last != index || !fills_its_block(input) ||
          input_buffer.bytes != output_buffer.bytes || input.layout.dims != output.layout.dims ||
          std::ranges::any_of(inputs, clashes)) {
        continue;
      }
      output_buffer.owner = input_buffer.owner == no_buffer ? input.buffer : input_buffer.owner;
      return;
    }
  }

  void pack(int64_t max_records) {
    std::vector<ArenaBlock*> blocks;
    for (Buffer& buffer : buffers_) {
      if (!buffer.in_arena) continue;
      if (buffer.owner != no_buffer) {
        ArenaBlock& block = buffers_[buffer.owner].block;
        block.last = std::max(block.last, buffer.block.last);
        continue;
      }
      // The cap of 2^41 bytes keeps the arena's size from overflowing for an absurdly large model.
      auto bytes = static_cast<double>(buffer.bytes.count);
      for (int i = 0; i < buffer.bytes.records_power; ++i)
        bytes *= static_cast<double>(max_records);
      buffer.block.bytes = round_up(static_cast<int64_t>(std::min(bytes, 0x1p41)), blob_alignment);
      blocks.push_back(&buffer.block);
    }
    plan_.arena_bytes = pack_blocks(blocks);
    for (size_t index = 0; index < buffers_.size(); ++index) {
      const Buffer& buffer = buffers_[index];
      if (!buffer.in_arena) continue;
      plan_.buffers[index].offset =
          (buffer.owner == no_buffer ? buffer : buffers_[buffer.owner]).block.offset;
    }
  }

  const Program& program_;
  const std::vector<Root>& roots_;
  std::multimap<int, size_t> roots_by_value_;
  std::vector<int> readers_;            // Per value: how many uses it has.
  std::vector<PlannedOperand> places_;  // Per value: its buffer and layout.
  std::vector<Buffer> buffers_;         // Parallel to `plan_.buffers`.
  int node_ = 0;                        // The node being planned.
  MemoryPlan plan_;
};

}  // namespace

MemoryPlan plan_memory(const Program& program, const std::vector<Root>& roots,
                       int64_t max_records) {
  return MemoryPlanner(program, roots).plan(max_records);
}

}  // namespace edl
