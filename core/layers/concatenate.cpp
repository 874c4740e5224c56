#include <fmt/core.h>

#include "core/layers/layers.h"
#include "core/tensor/elementwise.h"

namespace edl {
namespace {

/// Each row of the output is the inputs' rows side by side. A row starts at the joined axis.
class Concatenate final : public Operation {
 public:
  explicit Concatenate(int64_t rows_per_record)
      : Operation({.backward_reads_inputs = false}), rows_per_record_(rows_per_record) {}

  void forward(const LayerWork& work) const override {
    each_piece(work, [&](size_t input, int64_t in_input, int64_t in_output, int64_t floats) {
      std::copy_n(&work.inputs[input][in_input], floats, &work.output[in_output]);
    });
  }

  void backward(const LayerWork& work) const override {
    each_piece(work, [&](size_t input, int64_t in_input, int64_t in_output, int64_t floats) {
      const Floats dx = work.input_gradients[input];
      if (!dx.empty()) std::copy_n(&work.output_gradient[in_output], floats, &dx[in_input]);
    });
  }

 private:
  template <typename Copy>
  void each_piece(const LayerWork& work, const Copy& copy) const {
    const int64_t rows = work.records * rows_per_record_;
    const int64_t row_floats = std::ssize(work.output) / rows;
    int64_t start = 0;
    for (size_t input = 0; input < work.inputs.size(); ++input) {
      const int64_t floats = std::ssize(work.inputs[input]) / rows;
      parallel_each(rows, floats, [&](int64_t row) {
        copy(input, row * floats, (row * row_floats) + start, floats);
      });
      start += floats;
    }
  }

  int64_t rows_per_record_;
};

OperationPtr make_concatenate(NodeSetup& setup) {
  const int64_t rank = std::ssize(setup.input());
  int64_t axis = setup.settings().integer("axis");
  if (axis < -rank || axis >= rank) {
    setup.fail(fmt::format("has no axis {}", axis), "axes count from 0, and leave out the records");
  }
  if (axis < 0) axis += rank;

  Shape shape = setup.input();
  int64_t length = 0;
  for (const Shape& input : setup.inputs()) {
    if (std::ssize(input) == rank) shape[axis] = input[axis];
    if (input != shape) {
      setup.fail(fmt::format("needs inputs that differ only along axis {}", axis),
                 "a `flatten` layer makes a vector of any input");
    }
    length += input[axis];
  }
  shape[axis] = length;
  setup.set_output(shape);
  return std::make_shared<Concatenate>(element_count({shape.begin(), shape.begin() + axis}));
}

}  // namespace

LayerKind concatenate_layer() {
  return {.name = "concatenate",
          .settings = {{"axis", -1, "The axis of a record to join along; -1 is the last."}},
          .make = make_concatenate,
          .least_inputs = 2,
          .most_inputs = any_input_count,
          .skips_absent_inputs = true};
}

}  // namespace edl
