#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>

#include <doctest/doctest.h>

#include "core/optim/clip.h"
#include "core/optim/kinds.h"
#include "tests/core/optim/optimizer_fixture.h"
#include "tests/support/reference_table.h"

namespace edl {
namespace {

using test::floats_of;
using test::optimization_of;
using test::OptimizedRows;
using test::OptimizedSpan;

const config::Node& pytorch_reference() {
  static const config::Node reference = test::read_reference_table("optimizers.toml");
  return reference;
}

std::span<const config::Node> pytorch_cases() {
  return std::span(pytorch_reference().children).subspan(1);
}

std::string job_of(const config::Node& pytorch_case) {
  return config::to_toml(*pytorch_case.find("optimizer"));
}

std::vector<float> replay(const config::Node& pytorch_case) {
  const config::Node& inputs = *pytorch_reference().find("inputs");
  const Optimization optimization = optimization_of(job_of(pytorch_case));
  const std::vector<float> start = floats_of(*inputs.find("start"));
  OptimizedSpan dense(*optimization.dense.optimizer, start);
  OptimizedRows table(*optimization.tables.optimizer, start, inputs.find("dim")->integer);

  const std::vector<config::Node>& gradients = inputs.find("gradients")->children;
  for (int64_t version = 0; version < std::ssize(gradients); ++version) {
    std::vector<float> gradient = floats_of(gradients[version]);
    if (optimization.clip_norm) {
      const std::array parts = {std::span(gradient).first(5), std::span(gradient).subspan(5)};
      clip_gradient(parts, *optimization.clip_norm);
    }
    const UpdateStep step{
        .count = version + 1,
        .learning_rate = optimization.dense.learning_rate(version, std::ssize(gradients))};
    std::vector<int64_t> touched;
    for (const config::Node& row : inputs.find("touched")->children[version].children) {
      touched.push_back(row.integer);
    }
    dense.update(step, gradient);
    table.update(step, gradient, touched);
  }
  return pytorch_case.find("sparse") != nullptr ? table.weights() : dense.weights;
}

/// Deterministic values of many magnitudes and both signs.
std::vector<float> wavy_values(size_t count, double phase) {
  std::vector<float> values(count);
  for (size_t i = 0; i < count; ++i) {
    const double at = static_cast<double>(i) + phase;
    values[i] = static_cast<float>(std::sin(at * 12.9898) * std::exp(3 * std::cos(at * 7.233)));
  }
  return values;
}

bool same_floats(const std::vector<float>& left, const std::vector<float>& right) {
  return std::ranges::equal(std::as_bytes(std::span(left)), std::as_bytes(std::span(right)));
}

}  // namespace

TEST_CASE("optimizers, schedules and clipping reach PyTorch's weights, dense and sparse") {
  std::set<std::string> covered;
  for (const config::Node& pytorch_case : pytorch_cases()) {
    INFO(pytorch_case.name, ": ", job_of(pytorch_case));
    covered.insert(config::find_dotted(pytorch_case, "optimizer.name")->text);
    const std::vector<float> expected = floats_of(*pytorch_case.find("weights"));
    const std::vector<float> weights = replay(pytorch_case);
    REQUIRE(weights.size() == expected.size());
    for (size_t i = 0; i < weights.size(); ++i) CHECK(std::abs(weights[i] - expected[i]) < 2e-6);
  }
  CHECK(covered.size() == optimizer_kinds().size());
}

TEST_CASE("an element gets the same bits wherever it lies in a span or a row") {
  constexpr size_t size = 612;  // A multiple of every piece size below.
  const std::vector<float> start = wavy_values(size, 0);
  for (const config::Node& pytorch_case : pytorch_cases()) {
    const Optimization optimization = optimization_of(job_of(pytorch_case));
    const Optimizer& optimizer = *optimization.dense.optimizer;
    for (const int64_t piece : {1, 3, 4, 9, 17, 36, 68}) {
      INFO(job_of(pytorch_case), "in pieces of ", piece);
      OptimizedSpan whole(optimizer, start);
      OptimizedSpan pieces(optimizer, start);
      OptimizedRows table(optimizer, start, piece);
      std::vector<int64_t> all_rows(size / piece);
      std::iota(all_rows.begin(), all_rows.end(), 0);

      for (int64_t count = 1; count <= 3; ++count) {
        const UpdateStep step{.count = count, .learning_rate = 0.03F};
        const std::vector<float> gradient = wavy_values(size, 0.1 * static_cast<double>(count));
        whole.update(step, gradient);
        table.update(step, gradient, all_rows);
        for (size_t first = 0; first < size; first += piece) {
          pieces.update(step, std::span(gradient).subspan(first, piece), first);
        }
      }
      CHECK(same_floats(pieces.weights, whole.weights));
      CHECK(same_floats(table.weights(), whole.weights));
      CHECK(std::ranges::equal(pieces.state, whole.state, same_floats));
    }
  }
}

TEST_CASE("the zeros between tensors stay zeros, even at a rate of zero") {
  const std::vector<float> zeros(19);
  for (const config::Node& pytorch_case : pytorch_cases()) {
    INFO(job_of(pytorch_case));
    const Optimization optimization = optimization_of(job_of(pytorch_case));
    OptimizedSpan gap(*optimization.dense.optimizer, zeros);
    gap.update({.count = 1, .learning_rate = 0.1F}, zeros);
    gap.update({.count = 2, .learning_rate = 0}, zeros);
    CHECK(same_floats(gap.weights, zeros));
  }
}

TEST_CASE("plain SGD on a worker's copy gives the bits of the server's SGD into another buffer") {
  const std::vector<float> start = wavy_values(101, 0);
  const std::vector<float> gradient = wavy_values(101, 0.5);
  const UpdateStep step{.count = 7, .learning_rate = 0.1F};
  for (const char* job : {"name = 'sgd'", "name = 'sgd'\nweight_decay = 0.01"}) {
    const Optimization optimization = optimization_of(job);
    std::vector<float> served(start.size());
    optimization.dense.optimizer->update(step, gradient, start, served, {});
    OptimizedSpan copy(*optimization.plain_sgd, start);
    copy.update(step, gradient);

    CHECK(same_floats(copy.weights, served));
    CHECK_FALSE(same_floats(served, start));
  }
}

TEST_CASE("FTRL's L1 penalty holds a weight at exactly zero") {
  const Optimization ftrl = optimization_of("name = 'ftrl'\nl1_regularization_strength = 1");
  OptimizedSpan span(*ftrl.dense.optimizer, {0, 0});
  span.update({.count = 1, .learning_rate = 0.5F}, std::array{0.9F, 1.1F});
  CHECK(span.weights[0] == 0);
  CHECK(span.weights[1] < 0);
}

TEST_CASE("clipping scales a long gradient to the norm, and leaves a short or infinite one") {
  std::vector<float> dense(37, 3e30F);  // Squares that a float cannot hold.
  std::vector<float> rows(27, -3e30F);
  const std::array parts = {std::span(dense), std::span(rows)};
  CHECK(clip_gradient(parts, 4) == doctest::Approx(2.4e31));
  CHECK(dense.back() == doctest::Approx(0.5));
  CHECK(rows.front() == doctest::Approx(-0.5));

  const std::vector<float> clipped = dense;
  CHECK(clip_gradient(parts, 5) == doctest::Approx(4));
  CHECK(same_floats(dense, clipped));

  rows[3] = INFINITY;
  CHECK_FALSE(std::isfinite(clip_gradient(parts, 1)));
  CHECK(same_floats(dense, clipped));
}

}  // namespace edl
