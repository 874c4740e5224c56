// Runs a computation graph from its memory plan, which lists the kernel calls ("steps") and places
// their buffers in one block of memory (the arena). A "root" is an output of the graph.
// An operand is a step's input or output, a view of a buffer. `addresses_` is indexed by buffer,
// `tensors_` and `offsets_` by operand, and `records` is the batch size.
#include "core/graph/executable.h"

namespace edl {

Executable::Executable(MemoryPlan plan)
    : plan_(std::move(plan)), tensors_(plan_.operands.size()), offsets_(plan_.operands.size()) {
  // Only constants have an address yet. The `bind_` calls give the other buffers theirs.
  for (const PlannedBuffer& buffer : plan_.buffers) addresses_.push_back(buffer.constant.data());
}

void Executable::bind_arena(std::byte* arena) {
  for (size_t index = 0; index < addresses_.size(); ++index) {
    if (const std::optional<int64_t> offset = plan_.buffers[index].offset) {
      addresses_[index] = arena + *offset;
    }
  }
}

void Executable::bind_input(int input, const void* data) {
  addresses_[input] = static_cast<std::byte*>(const_cast<void*>(data));  // Never written.
}

// Makes the graph write the output `root` into the caller's memory.
void Executable::bind_destination(size_t root, void* data) {
  addresses_[plan_.roots[root].operand.buffer] = static_cast<std::byte*>(data);
}

void Executable::start(int64_t records) {
  if (records == records_) return;
  records_ = records;
  for (size_t index = 0; index < tensors_.size(); ++index) {
    const TensorLayout& layout = plan_.operands[index].layout;
    tensors_[index] = layout.tensor(nullptr, records);
    offsets_[index] = layout.offset_bytes(records);
  }
}

void Executable::run_step(size_t step, const RunContext& context) {
  const PlannedStep& planned = plan_.steps[step];
  const size_t first = planned.first_operand;
  for (size_t index = first; index < first + planned.input_count + planned.output_count; ++index) {
    const int buffer = plan_.operands[index].buffer;
    if (buffer != no_buffer) tensors_[index].data = addresses_[buffer] + offsets_[index];
  }
  context.scratch->release();  // Takes back the previous step's temporary memory.
  const std::span<const Tensor> all = tensors_;
  planned.primitive->run({all.subspan(first, planned.input_count),
                          all.subspan(first + planned.input_count, planned.output_count), context});
}

void Executable::run(const RunContext& context) {
  start(context.records);
  for (size_t step = 0; step < plan_.steps.size(); ++step) run_step(step, context);
}

Tensor Executable::result(size_t root) const {
  const PlannedOperand& operand = plan_.roots[root].operand;
  return operand.layout.tensor(addresses_[operand.buffer] + operand.layout.offset_bytes(records_),
                               records_);
}

}  // namespace edl
