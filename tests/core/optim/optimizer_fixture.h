#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/optim/optimizer.h"

namespace edl::test {

/// Reads an [optimizer] table from TOML text. Throws a UserError with all the problems.
inline Optimization optimization_of(const std::string& job, const std::string& defaults = "") {
  Problems problems;
  Optimization read = read_optimization(config::parse_toml(job, "job.toml"),
                                        config::parse_toml(defaults, "model.toml"), problems);
  problems.throw_if_errors();
  return read;
}

/// Dense weights with an optimizer's state.
struct OptimizedSpan {
  const Optimizer* optimizer;
  std::vector<float> weights;
  std::vector<std::vector<float>> state;

  OptimizedSpan(const Optimizer& chosen, const std::vector<float>& start)
      : optimizer(&chosen), weights(start) {
    for (const StateVariable& variable : chosen.state_variables())
      state.emplace_back(start.size(), variable.initial);
  }

  /// Updates the weights from `first` on, in place.
  void update(const UpdateStep& step, std::span<const float> gradient, size_t first = 0) {
    std::vector<float*> state_variables;
    state_variables.reserve(state.size());
    for (std::vector<float>& variable : state) state_variables.push_back(variable.data() + first);
    const std::span<float> part = std::span(weights).subspan(first, gradient.size());
    optimizer->update(step, gradient, part, part, state_variables);
  }
};

/// Weights with an optimizer's state, laid out as the rows of a table.
struct OptimizedRows {
  const Optimizer* optimizer;
  int64_t dim;
  std::vector<std::vector<float>> rows;

  OptimizedRows(const Optimizer& chosen, const std::vector<float>& start, int64_t row_dim)
      : optimizer(&chosen), dim(row_dim) {
    for (auto first = start.begin(); first != start.end(); first += dim) {
      std::vector<float>& row = rows.emplace_back(first, first + dim);
      for (const StateVariable& variable : chosen.state_variables())
        row.insert(row.end(), dim, variable.initial);
    }
  }

  /// `gradient` covers all the rows, of which only `touched` are updated.
  void update(const UpdateStep& step, const std::vector<float>& gradient,
              const std::vector<int64_t>& touched) {
    std::vector<float*> pointers;
    std::vector<float> picked;
    for (const int64_t row : touched) {
      pointers.push_back(rows[row].data());
      picked.insert(picked.end(), gradient.begin() + row * dim, gradient.begin() + (row + 1) * dim);
    }
    optimizer->update_rows(step, dim, picked, pointers);
  }

  [[nodiscard]] std::vector<float> weights() const {
    std::vector<float> all;
    for (const std::vector<float>& row : rows)
      all.insert(all.end(), row.begin(), row.begin() + dim);
    return all;
  }
};

}  // namespace edl::test
