// Builds a Program: a graph of primitive tensor operations, in which operations on constants are
// computed at once (constant folding). A Var is a handle to one of the program's tensors.
#include "core/ops/program.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/ops/primitive.h"
#include "core/tensor/parallel.h"
#include "core/tensor/strided.h"

namespace edl {
namespace {

constexpr size_t max_nodes = 2'000'000;
/// Constant folding is limited to this many numbers for one operation, and for the whole program.
/// An operation over either limit is computed each time the program runs.
constexpr int64_t max_folded_numbers = int64_t{1} << 20;
constexpr int64_t max_folded_total = int64_t{1} << 26;

void check_type(const TensorType& type) {
  if (type.dims.size() > max_rank) {
    throw OperandError(fmt::format("would give {}, but a tensor has at most {} axes",
                                   dims_text(type.dims), max_rank));
  }
  Size count = 1;
  for (const Size size : type.dims) {
    if (size.count < 0) throw OperandError("would give the shape " + dims_text(type.dims));
    if (size != 0) count = count * size;
  }
  // A Size is `count` times the minibatch's number of records raised to `records_power`.
  if (count.count > max_tensor_elements || count.records_power > 2) {
    throw OperandError(
        fmt::format("is too large: it would give {}, and a tensor holds at most {} "
                    "numbers for each record",
                    dims_text(type.dims), with_commas(max_tensor_elements)));
  }
}

/// Runs a primitive on constants.
std::vector<Blob> fold(const Primitive& primitive, const Vars& inputs,
                       const std::vector<TensorType>& results) {
  std::vector<Blob> blobs;
  std::vector<Tensor> outputs;
  for (const TensorType& type : results) {
    const int64_t bytes = element_count(type.dims).count * element_bytes(type.element);
    blobs.push_back(HeapAllocator().allocate(std::max<int64_t>(bytes, 1)));
    outputs.push_back(TensorLayout::row_major(type.element, type.dims)
                          .tensor(blobs.back().data(), /*records=*/0));
  }
  if (outputs[0].count() == 0) return blobs;
  std::vector<Tensor> operands;
  for (const Var input : inputs) operands.push_back(*input.constant_value());

  const ComputeScope scope(/*threads=*/1);
  if (primitive.traits().is_view) {  // It has no kernel, and only changes its input's layout.
    const TensorLayout view = *primitive.view(
        TensorLayout::row_major(inputs[0].type(), inputs[0].dims()), results[0].dims);
    copy_tensor(view.tensor(operands[0].data + view.offset_bytes(/*records=*/0), /*records=*/0),
                outputs[0]);
  } else {
    Scratch scratch;
    primitive.run({operands, outputs, RunContext{.scratch = &scratch}});
  }
  return blobs;
}

}  // namespace

ElementType Var::type() const { return program->value(id).type.element; }
const Dims& Var::dims() const { return program->value(id).type.dims; }

int Var::axis(int64_t index) const {
  if (index < -rank() || index >= rank()) {
    throw OperandError(fmt::format("has no axis {} in {}", index, dims_text(dims())));
  }
  return static_cast<int>(index < 0 ? index + rank() : index);
}

std::optional<Tensor> Var::constant_value() const {
  const std::optional<Blob>& constant = program->value(id).constant;
  if (!constant) return {};
  return TensorLayout::row_major(type(), dims()).tensor(constant->data(), /*records=*/0);
}

const Primitive& Var::primitive() const {
  return *program->nodes()[program->value(id).node].primitive;
}

Var Var::operand(size_t index) const {
  return {program, program->nodes()[program->value(id).node].inputs.at(index)};
}

void require_floats(const Vars& operands) {
  for (const Var operand : operands) {
    if (operand && operand.type() != ElementType::float32) throw OperandError("takes only floats");
  }
}

Var Program::input(const TensorType& type) {
  static const auto source = std::make_shared<Primitive>(PrimitiveTraits{"input"});
  const Var var = append(source, {}, {type})[0];
  values_[var.id].input = input_count_++;
  return var;
}

Var Program::constant(const TensorType& type, Blob elements) {
  static const auto source = std::make_shared<Primitive>(PrimitiveTraits{"constant"});
  const Var var = append(source, {}, {type})[0];
  EDL_ASSERT(static_cast<int64_t>(elements.size()) >=
             element_count(type.dims).fixed() * element_bytes(type.element));
  values_[var.id].constant = std::move(elements);
  return var;
}

Vars Program::append(PrimitivePtr primitive, const Vars& inputs,
                     const std::vector<TensorType>& results) {
  std::ranges::for_each(results, check_type);
  if (nodes_.size() == max_nodes) {
    throw OperandError(fmt::format("makes the model longer than {} operations",
                                   with_commas(static_cast<int64_t>(max_nodes))));
  }
  ProgramNode node{.primitive = std::move(primitive), .layer = layer_};
  for (const Var input : inputs) {
    EDL_ASSERT(input && input.program == this);
    node.inputs.push_back(input.id);
  }
  for (const TensorType& type : results) {
    node.outputs.push_back(static_cast<int>(values_.size()));
    values_.push_back({type, static_cast<int>(nodes_.size())});
  }
  return vars(nodes_.emplace_back(std::move(node)).outputs);
}

// Whether `results` may be folded. If so, they are charged to the limit for the whole program.
bool Program::spend_on_folding(const std::vector<TensorType>& results) {
  int64_t numbers = 0;
  for (const TensorType& type : results) {
    check_type(type);
    const auto is_fixed = [](Size size) { return size.is_fixed(); };
    if (!std::ranges::all_of(type.dims, is_fixed)) return false;
    numbers += element_count(type.dims).count;
  }
  // Results as small as a shape always fold, even over the limit: shape arithmetic needs them.
  if (numbers <= max_rank) return true;
  if (numbers > max_folded_numbers || folded_numbers_ + numbers > max_folded_total) return false;
  folded_numbers_ += numbers;
  return true;
}

Vars Program::add(PrimitivePtr primitive, const Vars& inputs,
                  const std::vector<TensorType>& results) {
  const auto is_constant = [&](Var input) { return values_[input.id].constant.has_value(); };
  if (primitive->traits().is_impure || !std::ranges::all_of(inputs, is_constant) ||
      !spend_on_folding(results)) {
    return append(std::move(primitive), inputs, results);
  }
  const std::vector<Blob> blobs = fold(*primitive, inputs, results);
  Vars constants;
  for (size_t i = 0; i < blobs.size(); ++i) constants.push_back(constant(results[i], blobs[i]));
  return constants;
}

void Program::replace(int node, PrimitivePtr primitive, std::vector<int> inputs) {
  nodes_[node].primitive = std::move(primitive);
  nodes_[node].inputs = std::move(inputs);
}

Vars Program::vars(const std::vector<int>& ids) {
  Vars all;
  all.reserve(ids.size());
  for (const int id : ids) all.push_back(var(id));
  return all;
}

bool Program::is_needed(const ProgramNode& node, const std::vector<int>& readers) {
  return node.primitive->traits().has_effect ||
         std::ranges::any_of(node.outputs, [&](int id) { return readers[id] > 0; });
}

// Counts how often each value is read, leaving out dead nodes. `roots` are the values that the
// caller wants, and each entry there counts as one read.
std::vector<int> Program::count_readers(const std::vector<int>& roots) const {
  std::vector<int> readers(values_.size());
  for (const int id : roots) ++readers[id];
  for (size_t index = nodes_.size(); index-- > 0;) {
    if (!is_needed(nodes_[index], readers)) continue;
    for (const int id : nodes_[index].inputs) ++readers[id];
  }
  return readers;
}

}  // namespace edl
