// The operations of the computation graph (the Program) that read embedding tables. A Bag is one id
// feature's lookup in a table, as in PyTorch's EmbeddingBag. `places` is a sequence's length.
// Embedding rows and their gradients are not tensors of the graph, since their number depends on
// the data. Bags may share rows, so the gradient kernels run on one thread.
#include <algorithm>

#include "core/base/mapped.h"
#include "core/base/width.h"
#include "core/ops/lookup.h"
#include "core/ops/primitive.h"
#include "core/tensor/elementwise.h"
#include "core/tensor/parallel.h"

namespace edl::ops {
namespace {

using Bags = std::vector<Bag>;

/// `is_impure` rules out constant folding.
PrimitiveTraits row_reader_traits(std::string_view name, const Bags& bags) {
  return {.name = name,
          .is_impure = true,
          .reads_trainable_tables = !std::ranges::all_of(bags, &Bag::frozen)};
}

/// `has_effect` makes the op run although nothing reads a result of it.
PrimitiveTraits row_gradient_traits(std::string_view name) {
  return {.name = name, .is_impure = true, .has_effect = true};
}

int64_t total_width(const Bags& bags) {
  int64_t width = 0;
  for (const Bag& bag : bags) width += bag.dim;
  return width;
}

/// Calls `add(offset in the vectors, offset of the row, factor, dim)` for each id of the records
/// [begin, end). An output vector holds the bags' embeddings side by side. A record has one vector,
/// or one for each position if the bags are sequences. `factor` scales the id's row: it is the id's
/// weight, normalised if the bag averages its rows.
template <typename Add>
void each_row(const Lookup& lookup, const Bags& bags, int64_t places, int64_t begin, int64_t end,
              const Add& add) {
  const int64_t width = total_width(bags);
  int64_t start = 0;
  for (const Bag& bag : bags) {
    with_constant_width(bag.dim, [&](auto dim) {
      const auto visit = [=](int64_t vector, int64_t row, float factor) {
        add(start + (vector * width), row, factor, dim);
      };
      if (bag.combiner == Combiner::none) {
        lookup.each_sequence_id(bag, places, begin, end, visit);
      } else {
        lookup.each_id(bag, begin, end, visit);
      }
    });
    start += bag.dim;
  }
}

class EmbeddingGradient final : public Primitive {
 public:
  EmbeddingGradient(Bags bags, int64_t places)
      : Primitive(row_gradient_traits("embedding_gradient")),
        bags_(std::move(bags)),
        places_(places) {}

  void run(const KernelCall& call) const override {
    const float* dy = call.inputs[0].floats().data();
    float* rows = call.context.row_gradients.data();
    const int64_t records = call.inputs[0].count() / (places_ * total_width(bags_));
    each_row(*call.context.lookup, bags_, places_, 0, records,
             [=](int64_t vector, int64_t row, float factor, auto dim) {
               add_scaled(dy + vector, factor, dim, rows + row);
             });
  }

 private:
  Bags bags_;
  int64_t places_;
};

/// The last `places` along axis 1 of `x`, with zeros in front if it has fewer.
std::string write_last_places(OnnxEmitter& onnx, const std::string& x, int64_t rank,
                              int64_t places) {
  Dims pads(2 * rank);
  pads[1] = places;
  return onnx.apply("Slice", {onnx.apply("Pad", {x, onnx.sizes(pads)}), onnx.sizes({-places}),
                              onnx.sizes({INT64_MAX}), onnx.sizes({1})});
}

/// Reads embedding rows. It has an input, the ids, only if the model computes them. Only
/// `write_onnx` reads that input: `Lookup` gathers all ids, computed or not, for the kernel.
class Embedding final : public Primitive {
 public:
  explicit Embedding(const Bags& bags, int64_t places = 1)
      : Primitive(row_reader_traits("embedding", bags)), bags_(bags), places_(places) {}

  void run(const KernelCall& call) const override {
    const int64_t width = places_ * total_width(bags_);
    const float* rows = call.context.rows.data();
    float* y = call.outputs[0].floats().data();
    parallel_for(call.outputs[0].count() / width, width, [&](int64_t begin, int64_t end) {
      // Each bag passes over a whole block of records, so a block's output should fit the L1 cache.
      const int64_t block = std::max<int64_t>(16, 4096 / width);
      for (int64_t first = begin; first < end; first += block) {
        const int64_t last = std::min(first + block, end);
        std::fill(y + (first * width), y + (last * width), 0.0F);
        each_row(*call.context.lookup, bags_, places_, first, last,
                 [=](int64_t vector, int64_t row, float factor, auto dim) {
                   add_scaled(rows + row, factor, dim, y + vector);
                 });
      }
    });
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    call.dy.program->add(std::make_shared<EmbeddingGradient>(bags_, places_), {call.dy}, {});
    return {};
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    if (!call.inputs.empty()) return onnx.table_rows(bags_[0].table, call.inputs[0]);
    OnnxNames vectors;
    for (const Bag& bag : bags_) {
      const std::string rows = onnx.bag_vectors(bag);
      vectors.push_back(
          bag.combiner == Combiner::none
              ? write_last_places(onnx, rows, /*rank=*/3, places_)
              : onnx.apply("ReduceSum", {rows, onnx.sizes({1})}, {{"keepdims", int64_t{0}}}));
    }
    return onnx.apply("Concat", vectors, {{"axis", int64_t{call.result.rank() - 1}}});
  }

 private:
  Bags bags_;
  int64_t places_;  // 1 unless the bags are sequences.
};

class SequenceMask final : public Primitive {
 public:
  explicit SequenceMask(Bags bags)
      : Primitive({.name = "sequence_mask", .is_impure = true}), bags_(std::move(bags)) {}

  void run(const KernelCall& call) const override {
    const Floats mask = call.outputs[0].floats();
    fill_zeros(mask);
    for (const Bag& bag : bags_) {
      call.context.lookup->each_sequence_id(
          bag, call.outputs[0].shape[1], 0, call.context.records,
          [=](int64_t place, int64_t /*row*/, float /*factor*/) { mask[place] = 1; });
    }
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& call) const override {
    const int64_t places = call.result.dim(1).fixed();
    return onnx.apply("Max", mapped(bags_, [&](const Bag& bag) {
                        return write_last_places(onnx, onnx.bag_factors(bag), /*rank=*/2, places);
                      }));
  }

 private:
  Bags bags_;
};

/// The gradient of `Pairs`, below. Inputs: dy, and each record's sum of its embedding rows.
class PairsGradient final : public Primitive {
 public:
  explicit PairsGradient(Bags bags)
      : Primitive(row_gradient_traits("embedding_pairs_gradient")), bags_(std::move(bags)) {}

  void run(const KernelCall& call) const override {
    const float* rows = call.context.rows.data();
    float* gradients = call.context.row_gradients.data();
    const float* dy = call.inputs[0].floats().data();
    const float* sums = call.inputs[1].floats().data();
    with_constant_width(bags_[0].dim, [&](auto dim) {
      const auto add = [=](int64_t record, int64_t row, float factor) {
#pragma omp simd
        for (int64_t i = 0; i < int64_t{dim}; ++i) {
          const float others = sums[(record * dim) + i] - (factor * rows[row + i]);
          gradients[row + i] += factor * dy[(record * dim) + i] * others;
        }
      };
      for (const Bag& bag : bags_) call.context.lookup->each_id(bag, 0, call.context.records, add);
    });
  }

 private:
  Bags bags_;
};

/// The factorisation-machine term. Outputs, per record: the sum of the elementwise products of all
/// pairs of its embedding rows, and the sum of those rows. Each row is multiplied by the sum of the
/// rows before it, which avoids the cancellation in ((Σe)² − Σe²) / 2.
class Pairs final : public Primitive {
 public:
  explicit Pairs(const Bags& bags)
      : Primitive(row_reader_traits("embedding_pairs", bags)), bags_(bags) {}

  void run(const KernelCall& call) const override {
    const Floats all_sums = call.output_or_scratch(1);
    fill_zeros(all_sums);
    fill_zeros(call.outputs[0].floats());
    const float* rows = call.context.rows.data();
    float* sums = all_sums.data();
    float* y = call.outputs[0].floats().data();
    with_constant_width(bags_[0].dim, [&](auto dim) {
      const auto add = [=](int64_t record, int64_t row, float factor) {
#pragma omp simd
        for (int64_t i = 0; i < int64_t{dim}; ++i) {
          const float e = factor * rows[row + i];
          y[(record * dim) + i] += e * sums[(record * dim) + i];
          sums[(record * dim) + i] += e;
        }
      };
      for (const Bag& bag : bags_) call.context.lookup->each_id(bag, 0, call.context.records, add);
    });
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    call.dy.program->add(std::make_shared<PairsGradient>(bags_), {call.dy, call.outputs[1]}, {});
    return {};
  }

  std::string write_onnx(OnnxEmitter& onnx, const OnnxCall& /*call*/) const override {
    OnnxNames parts;
    for (const Bag& bag : bags_) parts.push_back(onnx.bag_vectors(bag));
    const std::string e = onnx.apply("Concat", parts, {{"axis", int64_t{1}}});
    const std::string axis = onnx.sizes({1});
    const std::string others = onnx.apply("Sub", {onnx.apply("ReduceSum", {e, axis}), e});
    const std::string twice =
        onnx.apply("ReduceSum", {onnx.apply("Mul", {e, others}), axis}, {{"keepdims", int64_t{0}}});
    return onnx.apply("Mul", {twice, onnx.float_constant(0.5)});
  }

 private:
  Bags bags_;
};

}  // namespace

Var embedding_bags(Program& program, const Bags& bags) {
  const TensorType type{.dims = {batch_size, total_width(bags)}};
  return program.add(std::make_shared<Embedding>(bags), {}, {type})[0];
}

Var embedding_sequences(Program& program, const Bags& bags, int64_t places) {
  const TensorType type{.dims = {batch_size, places, total_width(bags)}};
  return program.add(std::make_shared<Embedding>(bags, places), {}, {type})[0];
}

Var sequence_mask(Program& program, const Bags& bags, int64_t places) {
  const TensorType type{ElementType::boolean, {batch_size, places}};
  return program.add(std::make_shared<SequenceMask>(bags), {}, {type})[0];
}

Var embedding_pairs(Program& program, const Bags& bags) {
  const TensorType type{.dims = {batch_size, bags[0].dim}};
  return program.add(std::make_shared<Pairs>(bags), {}, {type, type})[0];
}

Var embedding_rows(const Bag& bag, Var ids) {
  TensorType type{.dims = ids.dims()};
  type.dims.emplace_back(bag.dim);
  return ids.program->add(std::make_shared<Embedding>(Bags{bag}), {ids}, {type})[0];
}

}  // namespace edl::ops
