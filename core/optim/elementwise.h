// The loops that every optimizer shares. An optimizer supplies a Rule, which updates one weight:
//
//   struct Rule {
//     const Options& options;
//     UpdateStep step;   // This update's number and learning rate.
//     float rate = ...;  // Any constants that follow from the two members above.
//     float operator()(float weight, float gradient, float& state...) const;  // The new weight.
//   };
//
// A Rule uses only +, -, *, /, sqrt and `?:`. These round alike in vector and scalar code, so
// an element's result does not depend on its position in a span.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/optim/optimizer.h"

namespace edl {

/// `variable...` is 0, 1, ...: one index for each state variable that the Rule keeps per weight.
template <typename Rule, typename Options, size_t... variable>
class ElementwiseOptimizer final : public Optimizer {
 public:
  ElementwiseOptimizer(Options options, std::vector<StateVariable> state_variables)
      : options_(std::move(options)), state_variables_(std::move(state_variables)) {}

  [[nodiscard]] const std::vector<StateVariable>& state_variables() const override {
    return state_variables_;
  }

  void update(const UpdateStep& step, std::span<const float> gradient,
              std::span<const float> before, std::span<float> after,
              std::span<float* const> state) const override {
    EDL_ASSERT(before.size() == gradient.size() && after.size() == gradient.size());
    EDL_ASSERT(state.size() == sizeof...(variable));
    apply(Rule{options_, step}, gradient.size(), gradient.data(), before.data(), after.data(),
          state[variable]...);
  }

  /// Each embedding row holds `dim` weights, and then `dim` floats for each state variable.
  void update_rows(const UpdateStep& step, int64_t dim, std::span<const float> gradients,
                   std::span<float* const> rows) const override {
    const auto size = static_cast<size_t>(dim);
    EDL_ASSERT(gradients.size() == rows.size() * size);
    const Rule rule{options_, step};
    for (size_t i = 0; i < rows.size(); ++i) {
      if (i + rows_ahead < rows.size())
        prefetch(rows[i + rows_ahead], (1 + sizeof...(variable)) * size);
      float* row = rows[i];
      apply(rule, size, gradients.data() + i * size, row, row, (row + (variable + 1) * size)...);
    }
  }

 private:
  static constexpr size_t rows_ahead = 8;
  static constexpr size_t floats_per_cache_line = 16;

  /// `rule` is a copy, so the compiler knows that no store below changes its constants.
  template <typename... Floats>
  [[gnu::always_inline]] static void apply(const Rule rule, size_t size, const float* gradient,
                                           const float* before, float* after, Floats*... state) {
#pragma omp simd
    for (size_t i = 0; i < size; ++i) after[i] = rule(before[i], gradient[i], state[i]...);
  }

  /// A row need not start on a cache line, so its last float may lie on one more line.
  [[gnu::always_inline]] static void prefetch(const float* row, size_t size) {
    for (size_t i = 0; i < size; i += floats_per_cache_line) __builtin_prefetch(row + i, 1);
    __builtin_prefetch(row + size - 1, 1);
  }

  Options options_;
  std::vector<StateVariable> state_variables_;
};

/// `state_variables` come in the order in which the Rule takes them.
template <typename Rule, typename Options, typename... Variables>
std::shared_ptr<const Optimizer> make_elementwise(const Options& options,
                                                  const Variables&... state_variables) {
  return [&]<size_t... variable>(std::index_sequence<variable...>) {
    return std::make_shared<ElementwiseOptimizer<Rule, Options, variable...>>(
        options, std::vector<StateVariable>{state_variables...});
  }(std::index_sequence_for<Variables...>());
}

}  // namespace edl
