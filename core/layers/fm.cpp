// The factorisation-machine term of [fields, dim]: the products of all pairs of vectors, added up,
// which is ((Σe)² − Σe²) / 2. The output has one number per dimension; a `sum` layer adds them.
#include "core/graph/lookup.h"
#include "core/layers/common.h"
#include "core/tensor/elementwise.h"

namespace edl {
namespace {

/// The forward pass saves each record's Σe. `Vectors` is `InputVectors` or `RowVectors`.
template <typename Vectors>
class Fm final : public Operation {
 public:
  Fm(Vectors vectors, int64_t dim)
      : Operation({.reads_inputs = Vectors::reads_inputs, .saved_floats_per_record = dim}),
        vectors_(std::move(vectors)),
        dim_(dim) {}

  /// Multiplies each vector by the sum of the vectors before it, which avoids cancellation.
  void forward(const LayerWork& work) const override {
    fill_zeros(work.saved);
    fill_zeros(work.output);
    with_width(dim_, [&](auto dim) {
      const float* values = Vectors::values(work).data();
      float* sums = work.saved.data();
      float* outputs = work.output.data();
      vectors_.each(work, [=](int64_t record, int64_t offset, float factor) {
#pragma omp simd
        for (int64_t i = 0; i < int64_t{dim}; ++i) {
          const float e = factor * values[offset + i];
          outputs[(record * dim) + i] += e * sums[(record * dim) + i];
          sums[(record * dim) + i] += e;
        }
      });
    });
  }

  void backward(const LayerWork& work) const override {
    if constexpr (Vectors::reads_inputs) fill_zeros(Vectors::gradients(work));
    with_width(dim_, [&](auto dim) {
      const float* values = Vectors::values(work).data();
      float* gradients = Vectors::gradients(work).data();
      const float* sums = work.saved.data();
      const float* dy = work.output_gradient.data();
      vectors_.each(work, [=](int64_t record, int64_t offset, float factor) {
#pragma omp simd
        for (int64_t i = 0; i < int64_t{dim}; ++i) {
          const float others = sums[(record * dim) + i] - (factor * values[offset + i]);
          gradients[offset + i] += factor * dy[(record * dim) + i] * others;
        }
      });
    });
  }

 private:
  Vectors vectors_;
  int64_t dim_;
};

struct InputVectors {
  static constexpr bool reads_inputs = true;
  static ConstFloats values(const LayerWork& work) { return work.inputs[0]; }
  static Floats gradients(const LayerWork& work) { return work.input_gradients[0]; }

  template <typename Visit>
  void each(const LayerWork& work, const Visit& visit) const {
    for (int64_t i = 0; i < work.records * fields; ++i) visit(i / fields, i * dim, 1.0F);
  }

  int64_t fields = 0;
  int64_t dim = 0;
};

/// Directly after an embedding the term reads table rows, so ids within one list form pairs too.
struct RowVectors {
  static constexpr bool reads_inputs = false;
  static ConstFloats values(const LayerWork& work) { return work.rows; }
  static Floats gradients(const LayerWork& work) { return work.row_gradients; }

  template <typename Visit>
  void each(const LayerWork& work, const Visit& visit) const {
    for (const Bag& bag : bags) work.lookup->each_id(bag, 0, work.records, visit);
  }

  std::vector<Bag> bags;
};

OperationPtr make_fm(NodeSetup& setup) {
  const Shape& shape = setup.input_of_rank(
      2, "vectors of one size, as [fields, dim]",
      "feed it an `embedding` layer whose features all have the same `embedding_dim`");
  setup.set_output({shape[1]});
  if (setup.producer().type != "embedding") {
    return std::make_shared<Fm<InputVectors>>(InputVectors{shape[0], shape[1]}, shape[1]);
  }
  for (const Bag& bag : setup.producer().bags) setup.add_bag(bag);
  return std::make_shared<Fm<RowVectors>>(RowVectors{setup.producer().bags}, shape[1]);
}

}  // namespace

LayerKind fm_layer() { return {"fm", {}, make_fm}; }

}  // namespace edl
