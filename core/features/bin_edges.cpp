// Chooses the bin edges of a numeric column: around the points where the label changes most, and at
// quantiles. `classes` is the label's number of classes, or 0 for a label that is a number.
#include "core/features/bin_edges.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <tuple>

namespace edl {
namespace {

using SortedSample = std::span<const LabelledNumber>;

constexpr int64_t least_records_beside_a_cut = 8;
/// A cut must lower the squared error by this many times the label's variance, which a cut through
/// pure noise seldom does.
constexpr double least_gain_in_variances = 10;
/// A narrower bin, relative to its edges, would magnify the rounding of a float.
constexpr float least_relative_width = 1e-4F;
constexpr float least_width = 1e-30F;

/// The sum of some records' labels, in which a class counts as a one-hot vector.
class LabelSum {
 public:
  LabelSum(SortedSample records, int64_t classes) : class_counts_(classes) {
    for (const LabelledNumber& record : records) add(record.label, 1);
  }

  /// `times` is 1, or -1 to take a record out.
  void add(float label, double times) {
    records_ += times;
    if (class_counts_.empty()) {
      sum_ += times * label;
      squared_length_ = sum_ * sum_;
      label_squares_ += times * label * label;
      return;
    }
    double& count = class_counts_[static_cast<size_t>(label)];
    squared_length_ += (2 * count * times) + 1;
    count += times;
    label_squares_ += times;
  }

  /// By how much predicting these records' mean label, instead of 0, lowers their squared error.
  [[nodiscard]] double explained() const { return squared_length_ / records_; }
  [[nodiscard]] double variance() const { return (label_squares_ - explained()) / records_; }

 private:
  std::vector<double> class_counts_;
  double records_ = 0;
  double sum_ = 0;
  double squared_length_ = 0;  // The squared norm of the sum of the labels.
  double label_squares_ = 0;   // The sum of the labels' squared norms.
};

/// A split of sorted records into a lower and an upper part, as in a regression tree.
struct Cut {
  SortedSample records;
  size_t at = 0;    // The first record of the upper part.
  double gain = 0;  // The drop in squared error. 0 if the records cannot be split.
};

Cut best_cut(SortedSample records, int64_t classes) {
  Cut best{.records = records};
  LabelSum lower({}, classes);
  LabelSum upper(records, classes);
  const double uncut = upper.explained();
  for (int64_t at = 1; at + least_records_beside_a_cut <= std::ssize(records); ++at) {
    lower.add(records[at - 1].label, 1);
    upper.add(records[at - 1].label, -1);
    if (at < least_records_beside_a_cut || records[at - 1].number == records[at].number) continue;
    const double gain = lower.explained() + upper.explained() - uncut;
    if (gain > best.gain) best = {records, static_cast<size_t>(at), gain};
  }
  return best;
}

/// Cuts the sample greedily, and returns the numbers just below and just above each cut as edges.
/// The bin between such a pair can then learn the label's whole jump.
std::vector<float> edges_by_label(SortedSample sample, int64_t most_edges, int64_t classes) {
  const double least_gain = least_gain_in_variances * LabelSum(sample, classes).variance();
  std::vector<float> edges;
  std::vector<Cut> candidates = {best_cut(sample, classes)};
  while (std::ssize(edges) + 2 <= most_edges) {
    Cut& cut = *std::ranges::max_element(candidates, {}, &Cut::gain);
    if (cut.gain <= std::max(least_gain, 0.0)) break;
    edges.insert(edges.end(), {cut.records[cut.at - 1].number, cut.records[cut.at].number});
    const Cut upper = best_cut(cut.records.subspan(cut.at), classes);
    cut = best_cut(cut.records.first(cut.at), classes);
    candidates.push_back(upper);
  }
  return edges;
}

/// Sorts the edges, and drops each that lies too close to the one before it.
std::vector<float> spaced_out(std::vector<float> edges) {
  std::ranges::sort(edges);
  std::vector<float> kept;
  for (const float edge : edges) {
    const float least = std::max(least_width, least_relative_width * std::abs(edge));
    if (kept.empty() || edge - kept.back() >= least) kept.push_back(edge);
  }
  return kept;
}

}  // namespace

std::vector<float> bin_edges(std::vector<LabelledNumber> sample, int64_t bins, int64_t classes) {
  // Labels break the ties, so that their sums do not depend on the sorting algorithm.
  std::ranges::sort(sample, [](const LabelledNumber& a, const LabelledNumber& b) {
    return std::tie(a.number, a.label) < std::tie(b.number, b.label);
  });
  std::vector<float> edges;
  for (const LabelledNumber& record : sample) {
    if (edges.empty() || edges.back() < record.number) edges.push_back(record.number);
  }
  if (std::ssize(edges) <= bins + 1) return spaced_out(edges);

  edges = spaced_out(edges_by_label(sample, bins / 2, classes));
  const int64_t quantiles = bins - std::ssize(edges);
  for (int64_t i = 0; i <= quantiles; ++i) {
    edges.push_back(sample[(std::ssize(sample) - 1) * i / quantiles].number);
  }
  return spaced_out(edges);
}

}  // namespace edl
