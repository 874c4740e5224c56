// The `bins` layer, [numbers] -> [columns, dim], embeds each numeric data column by a learnt
// piecewise-linear function of its value. A bin is a ramp from 0 at its `low` to 1 at its `high`.
// A column may span several of the input numbers, as a one-hot category or a value with a
// "missing" flag does. A bin's `dense_index` says which input number it reads.
#include <algorithm>
#include <array>
#include <cmath>

#include "core/layers/common.h"

namespace edl {
namespace {

// Besides its bins, a column feeds in its own value, clipped to +-`number_bound` and multiplied by
// `number_factor`. The linear trend is then learnt first, which matters most on small data sets.
constexpr float number_bound = 4;
constexpr float number_factor = 2;

/// Six bins from -3 to 3 for each input number. `means` are the bins' means for N(0, 1) inputs.
std::vector<ColumnBins> standard_bins(int64_t numbers) {
  constexpr std::array means = {0.992F, 0.925F, 0.684F, 0.316F, 0.075F, 0.008F};
  std::vector<ColumnBins> columns(numbers);
  for (int64_t number = 0; number < numbers; ++number) {
    for (float low = -3; const float mean : means) {
      columns[number].push_back({.dense_index = number, .low = low, .high = low + 1, .mean = mean});
      ++low;
    }
  }
  return columns;
}

/// The bins fitted on the training data if the layer reads the data directly, else standard ones.
std::vector<ColumnBins> bins_of_input(const LayerScope& scope) {
  const int64_t numbers = scope.shape_of_rank(1, "a vector", "feed it `numeric`")[0];
  for (const DenseField& field : scope.graph().schema.dense) {
    const bool is_input =
        scope.input_layer().type == "input" && scope.input_layer().name == field.name;
    if (is_input && !field.bins.empty()) return field.bins;
  }
  return standard_bins(numbers);
}

/// [records, numbers] -> [records, columns, width]. A column's `width` entries are its own value,
/// then each bin's value minus that bin's mean, and then zeros as padding.
Var bin_values(Var x, const std::vector<ColumnBins>& columns, int64_t width) {
  const Shape shape = {std::ssize(columns), width};
  std::vector<int64_t> indexes(element_count(shape));
  std::vector<float> lows(indexes.size());
  std::vector<float> slopes(indexes.size());
  std::vector<float> heights(indexes.size());
  std::vector<float> means(indexes.size());
  for (size_t column = 0; column < columns.size(); ++column) {
    size_t at = column * width;
    const auto add = [&](const Bin& bin, float height) {
      indexes[at] = bin.dense_index;
      lows[at] = bin.low;
      slopes[at] = height / (bin.high - bin.low);
      heights[at] = height;
      means[at++] = height * bin.mean;
    };
    add({columns[column].front().dense_index, -number_bound, number_bound, /*mean=*/0.5F},
        2 * number_bound * number_factor);
    for (const Bin& bin : columns[column]) add(bin, /*height=*/1);
  }
  const auto constant = [&](const std::vector<float>& values) {
    return ops::floats(*x.program, shape, values);
  };
  const Var numbers = ops::gather(x, ops::integers(*x.program, shape, indexes), 1);
  return ops::at_most(ops::relu((numbers - constant(lows)) * constant(slopes)), constant(heights)) -
         constant(means);
}

Var build_bins(const LayerScope& scope) {
  const std::vector<ColumnBins> columns = bins_of_input(scope);
  const int64_t width = 1 + std::ssize(std::ranges::max(columns, {}, &ColumnBins::size));
  const Shape shape = {std::ssize(columns), width, scope.settings().integer("dim")};
  scope.check_size(shape, "weight");
  const float bound = 1 / std::sqrt(static_cast<float>(width));
  const Var weight = scope.weight("weight", shape, {Initializer::Kind::uniform, bound});
  const Var by_column = ops::move_axis(bin_values(scope.input(), columns, width), 1, 0);
  return ops::move_axis(ops::matmul(by_column, weight), 0, 1);
}

}  // namespace

LayerKind bins_layer() {
  return {"bins", {size_setting("dim", "The numbers that stand for a column.")}, build_bins};
}

}  // namespace edl
