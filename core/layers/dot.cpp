// Dot products: of two vectors, or of every pair in [fields, dim], as in DLRM.
#include "core/layers/layers.h"
#include "core/tensor/elementwise.h"

namespace edl {
namespace {

class Dot final : public Operation {
 public:
  Dot(int64_t vectors, int64_t dim) : vectors_(vectors), dim_(dim) {}

  void forward(const LayerWork& work) const override {
    each_pair(work, [&](int64_t in_last, int64_t in_first, int64_t in_output) {
      const float* a = &work.inputs.back()[in_last];
      const float* b = &work.inputs.front()[in_first];
      work.output[in_output] = sum_of(dim_, [&](int64_t i) { return a[i] * b[i]; });
    });
  }

  void backward(const LayerWork& work) const override {
    const Floats da = work.input_gradients.back();
    const Floats db = work.input_gradients.front();
    for (const Floats gradient : work.input_gradients) fill_zeros(gradient);
    each_pair(work, [&](int64_t in_last, int64_t in_first, int64_t in_output) {
      const float dy = work.output_gradient[in_output];
      if (!da.empty()) add_scaled(&work.inputs.front()[in_first], dy, dim_, &da[in_last]);
      if (!db.empty()) add_scaled(&work.inputs.back()[in_last], dy, dim_, &db[in_first]);
    });
  }

 private:
  /// Calls `visit(offset in the last input, offset in the first, offset in the output)`. The pairs
  /// of one input come in the order (1, 0), (2, 0), (2, 1), (3, 0), ...
  template <typename Visit>
  void each_pair(const LayerWork& work, const Visit& visit) const {
    const int64_t pairs = std::ssize(work.output) / work.records;
    parallel_each(work.records, pairs * dim_, [&](int64_t record) {
      const int64_t start = record * vectors_ * dim_;
      int64_t output = record * pairs;
      if (vectors_ == 1) visit(start, start, output);
      for (int64_t i = 1; i < vectors_; ++i) {
        for (int64_t j = 0; j < i; ++j) visit(start + (i * dim_), start + (j * dim_), output++);
      }
    });
  }

  int64_t vectors_;  // The vectors per record in each input.
  int64_t dim_;
};

OperationPtr make_dot(NodeSetup& setup) {
  const Shape& shape = setup.input();
  const bool two_vectors = setup.inputs().size() == 2 && shape.size() == 1;
  const bool many_vectors = setup.inputs().size() == 1 && shape.size() == 2 && shape[0] > 1;
  if (!two_vectors && !many_vectors) {
    setup.fail("needs two vectors, or one input of [fields, dim] with two or more fields", "");
  }
  setup.require_equal_inputs();
  const int64_t vectors = two_vectors ? 1 : shape[0];
  setup.set_output({two_vectors ? 1 : vectors * (vectors - 1) / 2});
  return std::make_shared<Dot>(vectors, shape.back());
}

}  // namespace

LayerKind dot_layer() { return {"dot", {}, make_dot, 1, 2}; }

}  // namespace edl
