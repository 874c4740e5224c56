// The computation graph's operations that have no inputs: constants, ranges, sizes and random
// numbers. `is_impure` marks an operation whose result may differ between minibatches, and so must
// not be constant-folded. A Var is a tensor in the graph, and a Program is the graph's operations.
#include <algorithm>
#include <numeric>

#include "core/ops/ops.h"
#include "core/ops/primitive.h"

namespace edl::ops {
namespace {

class Iota final : public Primitive {
 public:
  Iota() : Primitive({"iota"}) {}

  void run(const KernelCall& call) const override {
    const std::span<int64_t> values = call.outputs[0].elements<int64_t>();
    std::iota(values.begin(), values.end(), 0);
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    return onnx.apply("Range", {onnx.size(0), onnx.size(call.result.dim(0)), onnx.size(1)});
  }
};

/// Yields a tensor dimension (a Size) that depends on the number of records in the minibatch.
class SizeValue final : public Primitive {
 public:
  explicit SizeValue(Size size) : Primitive({.name = "size", .is_impure = true}), size_(size) {}

  void run(const KernelCall& call) const override {
    call.outputs[0].elements<int64_t>()[0] = size_.at(call.context.records);
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& /*call*/) const override {
    return onnx.size(size_);
  }

 private:
  Size size_;
};

class RandomUniform final : public Primitive {
 public:
  explicit RandomUniform(uint64_t stream)
      : Primitive({.name = "random_uniform", .is_impure = true}), stream_(stream) {}

  void run(const KernelCall& call) const override {
    const RandomKey key = call.context.random_key.with(stream_);
    const Floats values = call.outputs[0].floats();
    for (size_t i = 0; i < values.size(); ++i) values[i] = key.uniform(i);
  }

 private:
  uint64_t stream_;  // Tells this operation's random numbers from those of others.
};

template <typename Element>
Var constant_of(Program& program, ElementType type, const Shape& shape,
                std::span<const Element> values) {
  Blob blob = HeapAllocator().allocate(std::max<size_t>(values.size_bytes(), 1));
  std::ranges::copy(values, blob.as<Element>().begin());
  return program.constant({type, dims_of(shape)}, std::move(blob));
}

}  // namespace

Var floats(Program& program, const Shape& shape, ConstFloats values, ElementType type) {
  return constant_of(program, type, shape, values);
}

Var integers(Program& program, const Shape& shape, std::span<const int64_t> values) {
  return constant_of(program, ElementType::int64, shape, values);
}

Var scalar(Program& program, double value, ElementType type) {
  if (type == ElementType::int64) return integers(program, {}, {{static_cast<int64_t>(value)}});
  return floats(program, {}, {{static_cast<float>(value)}}, type);
}

Var scalar_like(Var x, double value) { return scalar(*x.program, value, x.type()); }
Var filled_like(Var x, double value) { return broadcast(scalar_like(x, value), x.dims()); }

Var iota(Program& program, Size count) {
  return program.add(std::make_shared<Iota>(), {}, {{ElementType::int64, {count}}})[0];
}

Var size_value(Program& program, Size size) {
  if (size.is_fixed()) return integers(program, {}, {&size.count, 1});
  return program.add(std::make_shared<SizeValue>(size), {}, {{ElementType::int64, {}}})[0];
}

Var random_uniform(Program& program, const Dims& dims, uint64_t stream) {
  const TensorType type{ElementType::float32, dims};
  return program.add(std::make_shared<RandomUniform>(stream), {}, {type})[0];
}

}  // namespace edl::ops
