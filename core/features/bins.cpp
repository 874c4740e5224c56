// Fits a piecewise-linear encoding of the dense inputs. Each column gets several bins, and a bin's
// value rises from 0 to 1 as the number goes from the bin's `low` to its `high`.
#include "core/features/bins.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/features/bin_edges.h"
#include "core/features/calendar.h"
#include "core/features/featurizer.h"

namespace edl {
namespace {

constexpr int64_t most_sampled_records = 100'000;
constexpr int64_t most_sampled_numbers = int64_t{1} << 24;

constexpr int64_t least_bins = 4;
constexpr int64_t most_bins = 48;
constexpr int64_t most_bins_of_all_columns = 4096;  // A record's cost grows with its bins.

Minibatch sample_for_bins(const Store& store, const Selection& selection,
                          const Features& features) {
  // The last dense input holds the numbers of all features.
  const int64_t width = features.schema().dense.back().shape[0];
  const int64_t count =
      std::min({selection.size(), most_sampled_records, ceil_div(most_sampled_numbers, width)});
  // The sample is drawn like a hold-out split: one record at a random position in each of `count`
  // equal ranges, so a periodic order of the records cannot bias it. Calling a Selection with i
  // gives the number of the i-th record that it selects.
  const Selection spread{.total = selection.size(), .held_out = count, .selects_held_out = true};
  std::vector<RecordCursor> records;
  for (int64_t i = 0; i < count; ++i) {
    RecordCursor record = store.record(selection(spread(i)));
    if (!record.take_is_bad()) records.push_back(record);  // A bad record did not parse.
  }
  Featurizer featurizer(features, /*augment=*/{});
  Minibatch sample;
  featurizer.load_inputs(records, RandomKey(), sample);
  featurizer.load_labels(records, sample);
  // The bins' edges are fitted to the first target's labels. A missing label counts as 0.
  sample.labels.resize(sample.records);
  std::ranges::replace_if(sample.labels, [](float label) { return std::isnan(label); }, 0);
  return sample;
}

/// Fits the bins of one feature. A `place` is an index into the feature's dense values, which start
/// at index `first` among a record's dense values. A feature of type `indices` has dense values
/// when it is a sparse vector (libsvm's `index:value` pairs) that is written out in full.
struct BinFitter {
  const Minibatch& sample;
  int64_t first = 0;
  int64_t bins_per_column = 0;
  int64_t classes = 0;  // Of the label. 0 for a regression.

  [[nodiscard]] float number(int64_t record, int64_t place) const {
    const DenseInput& numbers = sample.dense.back();
    return numbers.values[(record * numbers.shape[0]) + first + place];
  }

  [[nodiscard]] Bin bin(int64_t place, float low, float high) const {
    double sum = 0;
    for (int64_t record = 0; record < sample.records; ++record) {
      sum += std::clamp((number(record, place) - low) / (high - low), 0.0F, 1.0F);
    }
    const auto records = static_cast<double>(std::max<int64_t>(1, sample.records));
    const auto mean = static_cast<float>(sum / records);
    return {.dense_index = place, .low = low, .high = high, .mean = mean};
  }

  /// The bins of a numeric column. A constant column gets a single bin, so that no column has none.
  [[nodiscard]] ColumnBins of_number(int64_t place) const {
    std::vector<LabelledNumber> column;
    for (int64_t record = 0; record < sample.records; ++record) {
      const float value = number(record, place);
      if (std::isfinite(value)) column.push_back({value, sample.labels[record]});
    }
    const std::vector<float> edges = bin_edges(std::move(column), bins_per_column, classes);
    if (edges.size() < 2) return of_flags(place, place + 1);
    ColumnBins bins;
    for (size_t i = 1; i < edges.size(); ++i) bins.push_back(bin(place, edges[i - 1], edges[i]));
    return bins;
  }

  /// The bins of the dense values [begin, end), each of which is 0 or 1.
  [[nodiscard]] ColumnBins of_flags(int64_t begin, int64_t end) const {
    ColumnBins bins;
    for (int64_t place = begin; place < end; ++place) bins.push_back(bin(place, 0, 1));
    return bins;
  }

  [[nodiscard]] std::vector<ColumnBins> of_feature(const Feature& feature) const {
    std::vector<ColumnBins> columns;
    const int64_t width = feature.dense_width;
    const bool is_indices = feature.type == Feature::Type::indices;
    if (!is_indices && feature.type != Feature::Type::numeric && !feature.column.is_timestamp) {
      for (int64_t place = 0; place < width; place += most_bins) {
        columns.push_back(of_flags(place, std::min(place + most_bins, width)));
      }
      return columns;
    }
    int64_t place = 0;
    while (place < (is_indices ? width : feature.column.width)) {
      columns.push_back(of_number(place++));
    }
    // With `marks_missing`, the last place is 1 where the number is missing.
    if (feature.marks_missing) columns.back().push_back(bin(width - 1, 0, 1));
    // A datetime's one-hot hours, weekdays, months and days of the month are one column each.
    // Each of their values has a code: 0-23 are the hours, 24-30 the weekdays, and so on.
    // `calendar_starts` holds the boundaries between those four ranges of codes.
    for (const int64_t start : calendar_starts) {
      const int64_t end =
          feature.column.width + (std::ranges::lower_bound(feature.one_hot_calendar_codes, start) -
                                  feature.one_hot_calendar_codes.begin());
      if (end > place) columns.push_back(of_flags(std::exchange(place, end), end));
    }
    return columns;
  }
};

}  // namespace

void fit_bins(const Store& store, const Selection& selection, Features::Spec& spec) {
  const Features features(spec);
  const Schema& schema = features.schema();
  if (schema.dense.empty() || !spec.image.shape.empty()) return;
  const Minibatch sample = sample_for_bins(store, selection, features);

  int64_t numbers = 0;
  for (const Feature& feature : spec.inputs) {
    const bool is_indices = feature.type == Feature::Type::indices;
    if (feature.dense_width > 0) numbers += is_indices ? feature.dense_width : feature.column.width;
  }
  // More records support finer bins. The divisor is empirical.
  const auto by_records = static_cast<int64_t>(std::sqrt(selection.size()) / 3);
  const int64_t bins = std::min(by_records, most_bins_of_all_columns / numbers);
  BinFitter fitter{.sample = sample,
                   .bins_per_column = std::clamp(bins, least_bins, most_bins),
                   .classes = std::ssize(schema.targets.front().classes)};
  for (Feature& feature : spec.inputs) {
    if (feature.dense_width > 0) feature.bins = fitter.of_feature(feature);
    fitter.first += feature.dense_width;
  }
}

bool has_valid_bins(const Feature& feature) {
  const auto is_valid = [&](const Bin& bin) {
    return bin.dense_index >= 0 && bin.dense_index < feature.dense_width && bin.low < bin.high &&
           std::isfinite(bin.mean);
  };
  return std::ranges::all_of(feature.bins, [&](const ColumnBins& column) {
    return !column.empty() && std::ranges::all_of(column, is_valid);
  });
}

}  // namespace edl
