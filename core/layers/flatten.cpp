// Flattens a record to a vector. An image's values take PyTorch's order: channel, row, column.
#include "core/layers/layers.h"
#include "core/tensor/matrix.h"
#include "core/tensor/parallel.h"

namespace edl {
namespace {

class FlattenImage final : public Operation {
 public:
  FlattenImage(int64_t pixels, int64_t channels)
      : Operation({.backward_reads_inputs = false}), pixels_(pixels), channels_(channels) {}

  void forward(const LayerWork& work) const override {
    transpose_each(work.inputs[0], pixels_, channels_, work.output);
  }

  void backward(const LayerWork& work) const override {
    transpose_each(work.output_gradient, channels_, pixels_, work.input_gradients[0]);
  }

 private:
  static void transpose_each(ConstFloats from, int64_t rows, int64_t columns, Floats to) {
    const int64_t floats = rows * columns;
    parallel_each(std::ssize(to) / floats, floats, [&](int64_t record) {
      transpose(&from[record * floats], rows, columns, &to[record * floats]);
    });
  }

  int64_t pixels_;
  int64_t channels_;
};

OperationPtr make_flatten(NodeSetup& setup) {
  const Shape& shape = setup.input();
  setup.set_output({element_count(shape)});
  if (shape.size() != 3 || shape[0] * shape[1] == 1 || shape[2] == 1) return nullptr;
  return std::make_shared<FlattenImage>(shape[0] * shape[1], shape[2]);
}

}  // namespace

LayerKind flatten_layer() { return {"flatten", {}, make_flatten}; }

}  // namespace edl
