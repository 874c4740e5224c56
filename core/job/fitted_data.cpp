// Checks whether a job's training records are the ones that its features were fitted on: they must
// give the same means and vocabulary sizes. A resumed run uses this if its checkpoint's hash of
// the records cannot be compared with the present one.
#include "core/job/fitted_data.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_set>

namespace edl {
namespace {

/// Sums and distinct ids over all training records, as the model gets them.
struct InputTotals {
  int64_t records = 0;
  std::vector<double> numeric_sums;               // Per float of the input named "numeric".
  std::vector<std::unordered_set<uint64_t>> ids;  // Per field with a vocabulary.
  double label_sum = 0;
};

InputTotals add_up_inputs(const Plan& plan, const std::vector<size_t>& vocabulary_fields) {
  const ReadOptions read{.use = ReadOptions::Use::evaluate, .minibatch_size = 64};
  const std::unique_ptr<Dataset> data =
      open_dataset(plan.train, plan.features, plan.job.data, read);
  InputTotals totals;
  totals.ids.resize(plan.features.schema().ids.size());
  Minibatch minibatch;
  for (int64_t index = 0; index < ceil_div(plan.train.records, read.minibatch_size); ++index) {
    data->load(/*pass=*/0, index, minibatch);
    totals.records += minibatch.records;
    totals.label_sum =
        std::accumulate(minibatch.labels.begin(), minibatch.labels.end(), totals.label_sum);
    for (const size_t field : vocabulary_fields) {
      const std::vector<uint64_t>& values = minibatch.ids[field].values;
      totals.ids[field].insert(values.begin(), values.end());
    }
    if (minibatch.dense.empty() || minibatch.dense.back().name != "numeric") continue;
    const DenseInput& numbers = minibatch.dense.back();
    totals.numeric_sums.resize(numbers.shape[0]);
    for (size_t i = 0; i < numbers.values.size(); ++i) {
      totals.numeric_sums[i % totals.numeric_sums.size()] += numbers.values[i];
    }
  }
  return totals;
}

/// Whether standardised values average to zero, within the rounding of a 32-bit mean.
bool is_centred(double sum, int64_t count, double mean, double scale) {
  return std::abs(sum) <= 1e-5 * static_cast<double>(count) * (1 + std::abs(mean / scale));
}

size_t id_field_index(const Feature& feature, const Schema& schema) {
  return std::ranges::find(schema.ids, feature.name, &IdField::name) - schema.ids.begin();
}

/// `dense_width` counts a feature's floats in the numeric input, and is 0 if it gives ids instead.
bool has_vocabulary_field(const Feature& feature) {
  return feature.type == Feature::Type::categorical && feature.dense_width == 0;
}

/// Whether the records agree with the feature's fitted mean or one-hot vocabulary. `sums` has a sum
/// over all records for each of the feature's floats in the numeric input.
bool agrees_with_sums(const Feature& feature, std::span<const double> sums, int64_t records) {
  if (feature.type == Feature::Type::categorical) {
    return feature.vocabulary.empty() || std::ranges::count(sums, 0.0) == 0;
  }
  const bool fills_with_mean =
      feature.type == Feature::Type::numeric && feature.fill == feature.mean && feature.mean != 0;
  if (!fills_with_mean) return true;
  sums = sums.first(feature.column.width);
  return is_centred(std::accumulate(sums.begin(), sums.end(), 0.0), records * feature.column.width,
                    feature.mean, feature.scale);
}

}  // namespace

// Returns the title (name as the file spells it) of the first column that fails the check.
std::optional<std::string> column_unlike_its_feature(const Plan& plan) {
  const Features::Spec& spec = plan.features.spec();
  const Schema& schema = plan.features.schema();
  std::vector<size_t> vocabulary_fields;
  for (const Feature& feature : spec.inputs) {
    if (has_vocabulary_field(feature)) vocabulary_fields.push_back(id_field_index(feature, schema));
  }
  const InputTotals totals = add_up_inputs(plan, vocabulary_fields);

  std::span<const double> sums = totals.numeric_sums;
  for (const Feature& feature : spec.inputs) {
    if (has_vocabulary_field(feature) &&
        totals.ids[id_field_index(feature, schema)].size() != feature.vocabulary.size()) {
      return feature.title;
    }
    if (feature.dense_width == 0 || spec.image.from_numeric_columns) continue;
    if (!agrees_with_sums(feature, sums.first(feature.dense_width), totals.records)) {
      return feature.title;
    }
    sums = sums.subspan(feature.dense_width);
  }
  if (spec.labels.empty() || schema.has_named_targets()) return std::nullopt;
  const LabelFeature& label = spec.labels.front();
  if (label.task == Task::regression &&
      !is_centred(totals.label_sum, totals.records, label.mean, label.scale)) {
    return label.title;
  }
  return std::nullopt;
}

}  // namespace edl
