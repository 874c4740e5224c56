#include "core/metrics/breakdown.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/metrics/metric.h"

namespace edl {
namespace {

constexpr size_t floats_per_guess = 3;
constexpr size_t score_bins = 32768;

/// Bins are even among small logits, and widen in proportion among large ones.
size_t bin_of(double logit) {
  constexpr double widest_asinh = 12;  // The asinh of a logit of about 80,000.
  const double place = (std::clamp(std::asinh(logit) / widest_asinh, -1.0, 1.0) + 1) / 2;
  return static_cast<size_t>(place * (score_bins - 1));
}

}  // namespace

bool has_breakdown(const Schema& schema) {
  return schema.task != Task::regression && std::ssize(schema.classes) <= max_breakdown_classes;
}

std::vector<float> keep_guesses(const Scored& scored) {
  std::vector<float> guesses;
  guesses.reserve(floats_per_guess * scored.records);
  for (int64_t index = 0; index < scored.records; ++index) {
    const ScoredRecord record(scored, index);
    const float guess = record.is_binary() ? record.outputs[0]
                                           : static_cast<float>(likeliest_class(record.outputs));
    if (std::isnan(guess)) continue;
    guesses.insert(guesses.end(), {record.label, static_cast<float>(record.weight), guess});
  }
  return guesses;
}

Breakdown::Breakdown(const Schema& schema) {
  if (!has_breakdown(schema)) return;
  confusion_.assign(schema.classes.size(), std::vector<double>(schema.classes.size()));
  if (schema.task == Task::binary) bins_.resize(score_bins);
}

bool Breakdown::add(std::span<const float> guesses) {
  const auto is_class = [&](float value) {
    return value >= 0 && value <= static_cast<float>(confusion_.size()) - 1;
  };
  for (; guesses.size() >= floats_per_guess; guesses = guesses.subspan(floats_per_guess)) {
    const float weight = guesses[1];
    const float guess = guesses[2];
    const bool is_guess = bins_.empty() ? is_class(guess) : !std::isnan(guess);
    if (!is_class(guesses[0]) || !is_guess || !std::isfinite(weight)) return false;
    const auto label = static_cast<size_t>(guesses[0]);
    if (bins_.empty()) {
      confusion_[label][static_cast<size_t>(guess)] += weight;
    } else {
      confusion_[label][likeliest_class({&guess, 1})] += weight;
      bins_[bin_of(guess)][label] += weight;
    }
  }
  return guesses.empty();
}

std::vector<std::array<double, 2>> Breakdown::roc() const {
  constexpr double shortest_stride = 0.02;
  constexpr double parts = 10'000;  // Rates are rounded to four decimals.
  std::array<double, 2> total{};
  for (const auto& bin : bins_) total = {total[0] + bin[0], total[1] + bin[1]};
  if (total[0] <= 0 || total[1] <= 0) return {};

  std::vector<std::array<double, 2>> points = {{0, 0}};
  std::array<double, 2> above{};
  std::array<double, 2> at{};
  for (const auto& bin : std::views::reverse(bins_)) {
    if (bin[0] == 0 && bin[1] == 0) continue;
    for (const int label : {0, 1}) {
      above[label] += bin[label];
      at[label] = std::round(above[label] / total[label] * parts) / parts;
    }
    if (at[0] + at[1] >= points.back()[0] + points.back()[1] + shortest_stride)
      points.push_back(at);
  }
  if (points.size() > 1 && points.back() == at) points.pop_back();
  points.push_back({1, 1});
  return points;
}

}  // namespace edl
