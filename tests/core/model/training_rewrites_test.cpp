#include "core/graph/training_rewrites.h"

#include <doctest/doctest.h>

#include "core/graph/executable.h"
#include "core/graph/gradients.h"
#include "core/graph/passes.h"
#include "core/ops/ops.h"
#include "tests/support/gradient_check.h"
#include "tests/support/model_harness.h"

namespace edl::test {
namespace {

constexpr int64_t rewritten_records = 5;

/// Convolutions with BatchNorm, and attention over their pixels. Every input has a gradient.
TrainingProgram convolutions_and_attention() {
  TrainingProgram training;
  Program& program = training.program;
  Vars inputs;
  const auto input = [&](const Dims& dims) {
    return inputs.emplace_back(program.input({.dims = dims}));
  };
  Var x = input({batch_size, 6, 6, 32});
  for (const Function activation :
       {Function::silu, Function::gelu, Function::silu, Function::gelu}) {
    const Var weight = input({32});
    const Var ones = ops::filled_like(weight, 1);
    x = ops::convolution(x, input({1, 1, 32, 32}), {}, {});
    x = ops::apply(activation, ops::batch_norm(x, {weight, input({32}), ones, ones}).y);
  }
  x = ops::reshape(x, {batch_size, 36, 32});
  const Var keys = ops::move_axis(ops::matmul(x, input({32, 32})), 1, 2);
  const Var y = ops::matmul(ops::softmax(ops::matmul(x, keys) * 0.1), x);
  choose_mode(program, /*training=*/true);
  fuse(program, {y.id});
  const Var dy = program.input({.dims = y.dims()});
  training.forward_nodes = static_cast<int>(program.nodes().size());
  training.roots = {{y.id}};
  for (const Var gradient : add_gradients(y, dy, inputs)) training.roots.push_back({gradient.id});
  return training;
}

struct RewrittenRun {
  int64_t arena_bytes = 0;
  std::vector<std::vector<float>> roots;
};

RewrittenRun run_rewritten(const TrainingProgram& training) {
  Executable executable(plan_memory(training.program, training.roots, rewritten_records));
  RewrittenRun run{executable.plan().arena_bytes};
  const Blob arena = HeapAllocator().allocate(run.arena_bytes);
  executable.bind_arena(arena.data());
  std::deque<std::vector<float>> inputs;
  for (int id = 0; id < static_cast<int>(training.program.value_count()); ++id) {
    const ProgramValue& value = training.program.value(id);
    if (!value.input) continue;
    const int64_t count = element_count(value.type.dims).at(rewritten_records);
    executable.bind_input(
        *value.input, inputs.emplace_back(random_floats(RandomKey(*value.input), count)).data());
  }
  Scratch scratch;
  executable.run({.records = rewritten_records,
                  .max_records = rewritten_records,
                  .training = true,
                  .scratch = &scratch});
  for (size_t root = 0; root < training.roots.size(); ++root) {
    const Floats values = executable.result(root).floats();
    run.roots.emplace_back(values.begin(), values.end());
  }
  return run;
}

TEST_CASE("computing BatchNorm's results again saves memory, and changes no bit") {
  const TrainingProgram training = convolutions_and_attention();
  const RewrittenRun plain = run_rewritten(training);
  const RewrittenRun recomputing = run_rewritten(with_recomputation(training));

  CHECK(recomputing.roots == plain.roots);
  CHECK(recomputing.arena_bytes < plain.arena_bytes);
  CHECK(run_rewritten(with_bfloat16_factors(with_recomputation(training))).roots ==
        run_rewritten(with_bfloat16_factors(training)).roots);
}

TEST_CASE("bfloat16 factors take less memory, and move each result only a little") {
  const TrainingProgram training = convolutions_and_attention();
  const RewrittenRun plain = run_rewritten(training);
  const RewrittenRun rounded = run_rewritten(with_bfloat16_factors(training));

  CHECK(rounded.arena_bytes < plain.arena_bytes);
  for (size_t root = 0; root < plain.roots.size(); ++root) {
    CAPTURE(root);
    CHECK(rounded.roots[root] != plain.roots[root]);
    CHECK(relative_error(rounded.roots[root], plain.roots[root]) < 0.03);
  }
}

}  // namespace
}  // namespace edl::test
