// Each example is a small program of floats. Its planned run must give what folding constants
// gives, which uses no views and no shared memory, and its gradients must match numerical
// differences.
#include <doctest/doctest.h>

#include "core/graph/executable.h"
#include "core/graph/gradients.h"
#include "core/graph/passes.h"
#include "core/ops/ops.h"
#include "tests/support/model_harness.h"

namespace edl::test {
namespace {

using namespace ops;

constexpr Size batch = batch_size;
using Values = std::vector<std::vector<float>>;

struct Example {
  std::string name;
  std::vector<Dims> inputs;
  std::function<Var(const Vars&)> build;
  bool folds = true;
};

Shape shape_at(const Dims& dims, int64_t records) {
  Shape shape;
  for (const Size size : dims) shape.push_back(size.at(records));
  return shape;
}

/// An example with its gradients, planned for up to 4 records.
class PlannedExample {
 public:
  explicit PlannedExample(const Example& example) {
    Program program;
    Vars inputs;
    for (const Dims& dims : example.inputs) inputs.push_back(program.input({.dims = dims}));
    const Var y = example.build(inputs);
    result_dims = y.dims();
    choose_mode(program, true);
    fuse(program, {y.id});
    std::vector<Root> roots = {{y.id}};
    const Vars gradients = add_gradients(y, program.input({.dims = y.dims()}), inputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      roots.push_back({(gradients[i] ? gradients[i] : filled_like(inputs[i], 0)).id, true});
    }
    executable_.emplace(plan_memory(program, roots, 4));
    arena_ = HeapAllocator().allocate(executable_->plan().arena_bytes + 1);
    executable_->bind_arena(arena_.data());
  }

  /// The result, and then the gradients. `operands` ends with the result's gradient.
  Values run(const Values& operands, int64_t records) {
    Values results(operands.size());
    for (size_t i = 0; i < operands.size(); ++i) {
      executable_->bind_input(static_cast<int>(i), operands[i].data());
      if (i + 1 == operands.size()) break;
      results[i + 1].assign(operands[i].size(), NAN);
      executable_->bind_destination(i + 1, results[i + 1].data());
    }
    executable_->run(
        {.records = records, .max_records = 4, .training = true, .scratch = &scratch_});
    const Floats y = executable_->result(0).floats();
    results[0].assign(y.begin(), y.end());
    return results;
  }

  Dims result_dims;

 private:
  std::optional<Executable> executable_;
  Blob arena_;
  Scratch scratch_;
};

Var positive(Var x) { return (x * x) + 0.5; }

Var indices(Var x, const Shape& shape, const std::vector<int64_t>& values) {
  return integers(*x.program, shape, values);
}

std::vector<Example> elementwise_examples() {
  std::vector<Example> examples;
  for (int i = 0; i <= static_cast<int>(Function::round); ++i) {
    const auto function = static_cast<Function>(i);
    const bool needs_positive = function == Function::sqrt || function == Function::log;
    examples.push_back({"function " + std::to_string(i), {{batch, 5}}, [=](const Vars& x) {
                          return apply(function, needs_positive ? positive(x[0]) : x[0] * 4);
                        }});
  }
  for (int i = 0; i <= static_cast<int>(Binary::less_or_equal); ++i) {
    const auto operation = static_cast<Binary>(i);
    const bool divides = operation == Binary::divide || operation == Binary::remainder;
    examples.push_back({"binary " + std::to_string(i), {{batch, 1, 3}, {2, 1}}, [=](const Vars& x) {
                          const Var a = operation == Binary::power ? positive(x[0]) : x[0];
                          return cast(apply(operation, a, divides ? positive(x[1]) : x[1]),
                                      ElementType::float32);
                        }});
  }
  examples.push_back({"bounds", {{batch, 6}, {6}, {1}}, [](const Vars& x) {
                        return at_most(at_least(x[0], x[1] - 0.5), x[2] + 1);
                      }});
  examples.push_back({"where", {{batch, 4}, {4}, {batch, 1}}, [](const Vars& x) {
                        return where(logical_not(less(x[0], x[1])), x[1], x[2]);
                      }});
  examples.push_back({"a value that is read twice", {{batch, 3, 3}}, [](const Vars& x) {
                        const Var y = exp(x[0]);
                        return relu(y + transpose(y, {0, 2, 1})) * y;
                      }});
  examples.push_back(
      {"dropout", {{batch, 9}}, [](const Vars& x) { return dropout(x[0], 0.3, 1); }, false});
  return examples;
}

std::vector<Example> shape_examples() {
  return {
      {"records in the middle",
       {{batch, 2, 6}},
       [](const Vars& x) {
         const Var heads = reshape(transpose(x[0], {1, 0, 2}), {2, x[0].dim(0) * 3, 2});
         return exp(transpose(heads, {1, 0, 2}));
       }},
      {"transposed axes that are split",
       {{batch, 4, 1, 6}},
       [](const Vars& x) {
         const Var turned = transpose(x[0], {3, 0, 2, 1});
         return exp(reshape(turned, {1, 2, 3, x[0].dim(0), 2, 1, 2})) * 2;
       }},
      {"broadcast",
       {{batch, 1, 2}},
       [](const Vars& x) {
         const Var swapped = transpose(x[0], {0, 2, 1});
         return reshape(broadcast(swapped, {x[0].dim(0), 2, 3}), {x[0].dim(0), 6});
       }},
      {"slices that overlap",
       {{batch, 7, 2}},
       [](const Vars& x) {
         return slice(x[0], {1, 1, 3, 2}) * slice(x[0], {1, 6, 3, -1}) + slice(x[0], {1, 3, 1});
       }},
      {"halves of the records",
       {{batch, 3}, {batch, 3}},
       [](const Vars& x) {
         const Var both = exp(concatenate(x, 0));
         const Size records = x[0].dim(0);
         return slice(both, {0, 0, records}) * slice(both, {0, records, records});
       }},
      {"concatenate",
       {{batch, 2, 3}, {batch, 3, 4}},
       [](const Vars& x) { return concatenate({x[1], transpose(x[0], {0, 2, 1}), x[1]}, 2); }},
      {"gather",
       {{batch, 4, 2}},
       [](const Vars& x) { return gather(x[0], indices(x[0], {2, 2}, {3, 0, -1, 1}), 1); }},
      {"gather by record",
       {{batch, 3}},
       [](const Vars& x) {
         const Var places = (iota(*x[0].program, x[0].dim(0)) * 3) + argmax(x[0], 1);
         return gather(reshape(x[0], {element_count(x[0].dims())}), places, 0);
       }},
      {"scatter_add",
       {{batch, 3, 2}},
       [](const Vars& x) { return scatter_add(x[0], indices(x[0], {3}, {4, 0, 4}), 1, 5); }},
  };
}

std::vector<Example> axis_examples() {
  const Dims cube = {batch, 2, 3, 4};
  return {
      {"sum", {cube}, [](const Vars& x) { return sum(x[0], {0, 2, 3}); }},
      {"mean",
       {cube},
       [](const Vars& x) { return mean(mean(transpose(x[0], {0, 3, 1, 2}), {2}, true), {0}); }},
      {"max", {cube}, [](const Vars& x) { return max(x[0], {1, -1}); }},
      {"cumulative_sum", {cube}, [](const Vars& x) { return cumulative_sum(x[0], 2); }},
      {"softmax", {cube}, [](const Vars& x) { return softmax(x[0], 1); }},
      {"log_softmax", {cube}, [](const Vars& x) { return log_softmax(x[0]); }},
      {"log_sum_exp", {cube}, [](const Vars& x) { return log_sum_exp(x[0], {2}); }},
      {"layer_norm",
       {cube, {4}, {4}},
       [](const Vars& x) { return layer_norm(transpose(x[0], {1, 0, 2, 3}), x[1], x[2], 0.1F); }},
      {"batch_norm",
       {cube, {4}, {4}},
       [](const Vars& x) {
         const Var ones = filled_like(x[1], 1);
         return relu(batch_norm(x[0], {x[1], x[2], ones, ones}).y) + x[0];
       },
       false},
  };
}

std::vector<Example> product_examples() {
  const Dims image = {batch, 5, 6, 4};
  const WindowOptions odd{
      {.stride = 2, .padding_before = 1}, {.dilation = 2, .padding_after = 2}, 2};
  const WindowOptions pool{{.size = 2, .padding_before = 1},
                           {.size = 3, .stride = 2, .padding_after = 1}};
  return {
      {"a fused product",
       {{batch, 2, 3}, {4, 3}, {4}},
       [](const Vars& x) { return relu(matmul(x[0], transpose(x[1], {1, 0})) + x[2]); }},
      {"products that broadcast",
       {{batch, 1, 2, 3}, {4, 5, 3}},
       [](const Vars& x) { return matmul(x[0], transpose(x[1], {0, 2, 1})); }},
      {"products with vectors",
       {{batch, 3, 3}, {3}},
       [](const Vars& x) { return matmul(x[0], x[1]) + matmul(x[1], x[0]); }},
      {"records by records",
       {{batch, 3}, {batch, 3}},
       [](const Vars& x) { return softmax(matmul(x[0], transpose(x[1], {1, 0}))); }},
      {"convolution",
       {image, {3, 2, 2, 6}, {6}},
       [=](const Vars& x) { return relu(convolution(x[0], x[1], x[2], odd)); }},
      {"a depthwise convolution",
       {image, {3, 3, 1, 4}},
       [](const Vars& x) {
         const WindowAxis same{.padding_before = 1, .padding_after = 1};
         return relu(convolution(x[0], x[1], {}, {same, same, 4})) + x[0];
       }},
      {"transposed_convolution",
       {{batch, 2, 3, 4}, {3, 2, 3, 4}},
       [](const Vars& x) {
         return transposed_convolution(
             x[0], x[1], {{.length = 5, .stride = 2, .padding_before = 1}, {.length = 4}, 2});
       }},
      {"max_pool", {image}, [=](const Vars& x) { return max_pool(x[0], pool); }},
      {"sum_pool", {image}, [=](const Vars& x) { return sum_pool(x[0], pool, 0.5F); }},
  };
}

std::vector<Example> all_examples() {
  std::vector<Example> all;
  for (const auto& part :
       {elementwise_examples(), shape_examples(), axis_examples(), product_examples()}) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

Values random_operands(const Example& example, const Dims& result, int64_t records) {
  std::vector<Dims> all = example.inputs;
  all.push_back(result);
  Values operands;
  for (const Dims& dims : all) {
    const RandomKey key = RandomKey(records).with(example.name).with(operands.size());
    operands.push_back(random_floats(key, element_count(dims).at(records)));
  }
  return operands;
}

TEST_CASE("a planned run gives the bits of folding constants, for any number of records") {
  for (const Example& example : all_examples()) {
    if (!example.folds) continue;
    PlannedExample planned(example);
    for (const int64_t records : {4, 1, 3}) {
      INFO(example.name, " with ", records);
      const Values operands = random_operands(example, planned.result_dims, records);
      Program program;
      Vars constants;
      for (const Dims& dims : example.inputs) {
        constants.push_back(floats(program, shape_at(dims, records), operands[constants.size()]));
      }
      const Floats folded = example.build(constants).constant_value().value().floats();
      CHECK(std::ranges::equal(planned.run(operands, records)[0], folded));
    }
  }
}

TEST_CASE("every primitive's gradient matches numerical differences") {
  constexpr int64_t records = 3;
  constexpr float step = 2e-3F;
  for (const Example& example : all_examples()) {
    PlannedExample planned(example);
    Values operands = random_operands(example, planned.result_dims, records);
    const Values results = planned.run(operands, records);
    const auto slope_to = [&](float& value, float change) {
      const float before = std::exchange(value, value + change);
      const std::vector<float> y = planned.run(operands, records)[0];
      value = before;
      double rise = 0;
      for (size_t i = 0; i < y.size(); ++i)
        rise += (double{y[i]} - results[0][i]) * operands.back()[i];
      return rise / change;
    };
    for (size_t input = 0; input < example.inputs.size(); ++input) {
      for (size_t i = 0; i < operands[input].size(); ++i) {
        INFO(example.name, ": input ", input, ", element ", i);
        const double rising = slope_to(operands[input][i], step);
        const double falling = slope_to(operands[input][i], -step);
        // At a kink the two differ, and the derivative lies between them.
        const double slack = 2e-3 * (1 + std::abs(rising));
        CHECK(results[input + 1][i] >= std::min(rising, falling) - slack);
        CHECK(results[input + 1][i] <= std::max(rising, falling) + slack);
      }
    }
  }
}

TEST_CASE("transposes around convolutions cancel, and a bias and a ReLU fuse") {
  Program program;
  const Var weights = program.input({.dims = {1, 1, 4, 4}});
  Var x = transpose(program.input({.dims = {batch, 5, 5, 4}}), {0, 3, 1, 2});
  for (int layer = 0; layer < 2; ++layer) {
    x = relu(transpose(convolution(transpose(x, {0, 2, 3, 1}), weights, {}, {}), {0, 3, 1, 2}));
  }
  const Var product = matmul(mean(x, {2, 3}), reshape(weights, {4, 4}));
  const Var y = relu(product + program.input({.dims = {4}}));
  fuse(program, {y.id});

  std::string kernels;
  for (const PlannedStep& step : plan_memory(program, {{y.id}}, 8).steps) {
    kernels += std::string(step.primitive->traits().name) + ' ';
  }
  CHECK(kernels == "convolution convolution sum divide matmul ");
}

TEST_CASE("attention's heads, cut as PyTorch cuts them, are multiplied where they lie") {
  Program program;
  const Var by_token = transpose(program.input({.dims = {batch, 5, 12}}), {1, 0, 2});
  const Var both = transpose(reshape(by_token, {5, batch, 2, 6}), {2, 0, 1, 3});
  const auto heads = [&](int64_t part) {
    const Var merged = reshape(slice(both, {0, part, 1}), {5, batch * 3, 2});
    return reshape(transpose(merged, {1, 0, 2}), {batch, 3, 5, 2});
  };
  const Var scores = matmul(heads(0), move_axis(heads(1), -1, -2));

  CHECK(plan_memory(program, {{scores.id}}, 8).steps.size() == 1);
}

TEST_CASE("operands that do not fit are refused with their shapes") {
  Program program;
  const Var x = program.input({.dims = {batch, 3}});
  const Var wide = program.input({.dims = {1 << 20}});

  CHECK_THROWS_WITH(matmul(x, x), "cannot multiply [records, 3] by [records, 3]");
  CHECK_THROWS_WITH(x + wide, "cannot broadcast [records, 3] with [1048576]");
  CHECK_THROWS_AS(slice(x, {1, 2, 2}), OperandError);
  CHECK_THROWS_AS(slice(x, {0, 1, batch}), OperandError);
  CHECK_THROWS_AS(concatenate({x, program.input({.dims = {1, 3}})}, 0), OperandError);
  CHECK_THROWS_AS(unsqueeze(wide, 1) * wide, OperandError);
  CHECK_THROWS_AS(exp(cast(x, ElementType::int64)), OperandError);
}

}  // namespace
}  // namespace edl::test
