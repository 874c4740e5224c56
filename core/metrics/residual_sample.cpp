// Keeps a uniform sample of a regression's records, and summarises their residuals for plots.
#include "core/metrics/residual_sample.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/base/maths.h"
#include "core/base/random.h"
#include "core/schema/label_units.h"

namespace edl {
namespace {

/// One record's prediction and residual, in the label's original units.
struct Residual {
  double prediction = 0;
  double residual = 0;
  double weight = 0;
};

double weight_of(std::span<const Residual> records) {
  double total = 0;
  for (const Residual& record : records) total += record.weight;
  return total;
}

/// The weighted quantiles `tail` and `1 - tail` of the residuals. Sorts `records`.
std::array<double, 2> residual_range(std::span<Residual> records, double tail) {
  std::ranges::stable_sort(records, {}, &Residual::residual);
  const double total = weight_of(records);
  const auto quantile = [&](double share) {
    double below = 0;
    for (const Residual& record : records) {
      below += record.weight;
      if (below >= share * total) return record.residual;
    }
    return records.back().residual;
  };
  return {quantile(tail), quantile(1 - tail)};
}

/// For each bin: its lower edge, its upper edge, and its share of the weight.
NumberRows<3> residual_histogram(std::span<Residual> records) {
  constexpr double outlier_share = 0.005;
  constexpr int edge_digits = 6;
  const auto [low, high] = residual_range(records, outlier_share);
  if (low == high) return {};
  const double count = std::clamp(std::round(std::sqrt(records.size())), 5.0, 40.0);
  const double width = (high - low) / count;
  std::vector<double> weights(static_cast<size_t>(count));
  for (const Residual& record : records) {
    const double bin = std::clamp((record.residual - low) / width, 0.0, count - 1);
    weights[static_cast<size_t>(bin)] += record.weight;
  }

  const double total = weight_of(records);
  const auto edge = [&](size_t bin) {
    return round_to_digits(low + (static_cast<double>(bin) * width), edge_digits);
  };
  NumberRows<3> bins;
  for (size_t bin = 0; bin < weights.size(); ++bin) {
    bins.push_back({edge(bin), edge(bin + 1), round_to_digits(weights[bin] / total)});
  }
  return bins;
}

/// Cuts `records` into at most `count` consecutive runs of about equal weight.
std::vector<std::span<Residual>> equal_runs(std::span<Residual> records, size_t count) {
  const double run_weight = weight_of(records) / static_cast<double>(count);
  std::vector<std::span<Residual>> runs;
  double weight_before = 0;
  size_t previous_run = count;
  for (Residual& record : records) {
    const double middle = weight_before + (record.weight / 2);
    const size_t run = std::min(count - 1, static_cast<size_t>(middle / run_weight));
    weight_before += record.weight;
    if (run != previous_run) runs.emplace_back(&record, 0);
    runs.back() = {runs.back().data(), runs.back().size() + 1};
    previous_run = run;
  }
  return runs;
}

/// Points (prediction, residual) for a scatter plot. Cuts the records into runs of equal weight,
/// and draws one record from each run, with a probability proportional to its weight.
NumberRows<2> scatter_points(std::span<Residual> by_prediction, int digits) {
  constexpr size_t most_drawn = 300;
  NumberRows<2> drawn;
  for (const std::span<Residual> run : equal_runs(by_prediction, most_drawn)) {
    double rest = RandomKey().with("drawn").uniform(drawn.size()) * weight_of(run);
    size_t at = 0;
    for (; at + 1 < run.size() && rest >= run[at].weight; ++at) rest -= run[at].weight;
    drawn.push_back(
        {round_to_digits(run[at].prediction, digits), round_to_digits(run[at].residual)});
  }
  return drawn;
}

/// For bands of similar predictions: the mean prediction, the mean residual, and the residuals'
/// 10th and 90th percentiles. Reorders the records within each band.
NumberRows<4> residual_bands(std::span<Residual> by_prediction, int digits) {
  constexpr size_t fewest_records = 25;
  constexpr size_t most_bands = 16;
  const size_t count = std::clamp<size_t>(by_prediction.size() / fewest_records, 1, most_bands);
  NumberRows<4> bands;
  for (const std::span<Residual> band : equal_runs(by_prediction, count)) {
    const double total = weight_of(band);
    Residual mean;
    for (const Residual& record : band) {
      mean.prediction += record.prediction * record.weight / total;
      mean.residual += record.residual * record.weight / total;
    }
    const auto [low, high] = residual_range(band, 0.1);
    bands.push_back({round_to_digits(mean.prediction, digits), round_to_digits(mean.residual),
                     round_to_digits(low), round_to_digits(high)});
  }
  return bands;
}

/// Enough digits to tell predictions apart, even when they all lie far from zero.
int prediction_digits(std::span<const Residual> by_prediction) {
  const double low = by_prediction.front().prediction;
  const double high = by_prediction.back().prediction;
  const double size_to_spread = high > low ? std::max(-low, high) / (high - low) : 1;
  return 5 + static_cast<int>(std::clamp(maths::log10(size_to_spread), 0.0, 12.0));
}

}  // namespace

// Each record gets a random key. Halving `highest_key_` drops about half of the sample.
void ResidualSample::add(float prediction, float label, float weight) {
  const uint64_t sample_key = RandomKey().bits(seen_++);
  if (sample_key > highest_key_) return;
  kept_.push_back(
      {.sample_key = sample_key, .prediction = prediction, .label = label, .weight = weight});
  while (kept_.size() > most_records) {
    highest_key_ /= 2;
    std::erase_if(kept_, [&](const Kept& record) { return record.sample_key > highest_key_; });
  }
}

// The data for three plots of the residuals: a scatter plot, percentile bands and a histogram.
Breakdown ResidualSample::breakdown(const Target& target) const {
  std::vector<Residual> records;
  for (const Kept& record : kept_) {
    const double prediction = in_label_units(target, record.prediction);
    const double residual = in_label_units(target, record.label) - prediction;
    if (std::isfinite(residual)) records.push_back({prediction, residual, record.weight});
  }
  if (records.empty()) return {};

  std::ranges::stable_sort(records, {}, &Residual::prediction);
  const int digits = prediction_digits(records);
  // Keep these three calls in order: the later ones undo the sorting by prediction.
  Breakdown breakdown{.residual_sample = scatter_points(records, digits)};
  breakdown.residual_bands = residual_bands(records, digits);
  breakdown.residual_histogram = residual_histogram(records);
  return breakdown;
}

}  // namespace edl
