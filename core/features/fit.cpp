#include "core/features/fit.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/features/column_warnings.h"
#include "core/features/feature_stats.h"
#include "core/features/label.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

constexpr float full_brightness = 255;

constexpr double max_outlier_share = 0.5;
/// A label that many records have is something to predict, however far out it lies.
constexpr double max_outlier_label_share = 0.01;

/// Pixels that are numbers may run to 1 or to 255.
float pixel_scale(const Extent<float>& range) {
  constexpr float clearly_above_one = 8;
  return range.least >= 0 && range.most > clearly_above_one ? full_brightness : 1;
}

void settle_indices(const ModelNeeds& needs, const ColumnStats& seen, Feature& feature) {
  if (needs.id_count || needs.id_limit) return;
  if (needs.takes_ids) {
    const bool even = seen.lengths.least == seen.lengths.most && seen.lengths.most <= max_columns;
    feature.fields = even ? std::max<int64_t>(1, seen.lengths.most) : 1;
    return;
  }
  if (seen.indices.most >= max_numeric_width) {
    refuse_key("model.def",
               fmt::format("the data has the index {}, and a model without embedding tables takes "
                           "indices below {}",
                           seen.indices.most, with_commas(max_numeric_width)),
               "use `wide_deep` or `deepfm`, whose tables take any index");
  }
  feature.first_index = seen.indices.least == 0 ? 0 : 1;
  feature.dense_width =
      std::max<int64_t>(1, static_cast<int64_t>(seen.indices.most) + 1 - feature.first_index);
}

/// Settles what follows from the column's statistics alone.
void settle_type(const ModelNeeds& needs, const FeatureRequest& request, const ColumnStats& seen,
                 Feature& feature) {
  feature.column.strict =
      feature.column.strict || feature.column.kind != Column::Kind::number || seen.words == 0;
  if (feature.type == Feature::Type::indices) settle_indices(needs, seen, feature);
  if (feature.type != Feature::Type::categorical || !seen.too_many_distinct) return;
  if (!request.is_inferred()) {
    refuse_key(request.key,
               fmt::format("the distinct values of {} pass a vocabulary's limit of {}",
                           backticked(feature.title), seen.broken_limit()),
               "read it as `ids`, which have no limit");
  }
  feature.type = Feature::Type::ids;
}

Outliers find_outliers(const FeatureStats& column_stats, double max_share) {
  if (column_stats.bins.empty()) return {};
  const std::vector<NumberBin>& bins = column_stats.bins.at(0);
  const NumberBin usual = usual_numbers(bins, max_share);
  if (usual.count < least_usual_numbers) return {};
  return outliers_beyond(usual.range, {bins.front().range.least, bins.back().range.most});
}

bool reaches(const Extent<float>& range, const Outliers& outliers) {
  return range.least < outliers.below || range.most > outliers.above;
}

/// Sets what counts as an outlier in each column. Returns whether the data has any, and warns.
bool fit_outliers(const InferenceInput& input, const DataStats& stats,
                  const std::vector<FeatureStats>& feature_stats, InferredSchema& inferred) {
  Features::Parts& parts = inferred.parts;
  std::vector<std::string> titles;
  for (size_t i = 0; i < parts.inputs.size() && !parts.image.from_numbers; ++i) {
    Feature& feature = parts.inputs[i];
    if (feature.type != Feature::Type::numeric || feature_stats[i].bins.empty()) continue;
    if (inferred.requests[i].options.transform == "none") continue;
    feature.outliers = find_outliers(feature_stats[i], max_outlier_share);
    const std::vector<NumberBin>& bins = feature_stats[i].bins.at(0);
    if (reaches({bins.front().range.least, bins.back().range.most}, feature.outliers)) {
      titles.push_back(feature.title);
    }
  }
  // Labels get bounds only when the files need them, so that `init_from` can learn any new range.
  const Outliers of_label = find_outliers(feature_stats.back(), max_outlier_label_share);
  if (reaches(stats.find(input.label)->range, of_label)) {
    parts.label.outliers = of_label;
    titles.push_back(parts.label.title);
  }
  if (titles.empty()) return false;
  inferred.warnings.push_back(
      {.code = "suspect_data",
       .message =
           fmt::format("a few values of {} lie far from all the others, and are learnt as if "
                       "they lay just outside the others' range",
                       listed(titles)),
       .hint = "if they stand for a missing value, add them to `data.missing_values`"});
  return true;
}

void fit_label(const Moments& moments, LabelFeature& label) {
  label.mean = moments.mean;
  label.scale = moments.scale();
  Outliers& outliers = label.outliers;
  if (std::isinf(outliers.below) && std::isinf(outliers.above)) return;
  for (double* value :
       {&outliers.below, &outliers.above, &outliers.low_stand_in, &outliers.high_stand_in}) {
    *value = static_cast<float>((*value - label.mean) / label.scale);
  }
}

/// Divides each index by the largest of its usual values.
void fit_dense_indices(const FeatureStats& column_stats, Feature& feature) {
  feature.index_scales.assign(feature.dense_width, 1);
  for (auto [place, bins] : column_stats.bins) {
    bins.insert(bins.begin(), {.range = {0, 0}, .count = 1});  // For the records that lack it.
    const float largest = usual_numbers(bins, max_outlier_share).range.most;
    if (std::isnormal(largest)) feature.index_scales[place] = largest;
  }
  const Outliers sizes = outliers_beyond({0, 1}, {0, 1});
  feature.outliers = {.below = -sizes.above,
                      .above = sizes.above,
                      .low_stand_in = -sizes.high_stand_in,
                      .high_stand_in = sizes.high_stand_in};
}

void fit_number(const FeatureRequest& request, const Moments& moments, Feature& feature) {
  const std::optional<float> fill = parse_number(request.options.fill.value_or(""));
  if (request.options.fill && !fill) {
    refuse_key(
        request.key + ".fill",
        fmt::format("{} holds numbers, and its `fill` is not one", backticked(feature.title)),
        "give a number, or set `type` to \"categorical\"");
  }
  feature.fill = static_cast<float>(moments.mean);
  if (fill) feature.fill = feature.log ? signed_log(*fill) : *fill;
  if (feature.type == Feature::Type::buckets) return;
  feature.dense_width = feature.column.width;
  if (request.options.transform == "none") return;
  feature.mean = static_cast<float>(moments.mean);
  feature.scale = static_cast<float>(moments.scale());
}

void fit_vocabulary(const FeatureRequest& request, const ColumnStats& seen,
                    FeatureStats column_stats, Feature& feature) {
  const int64_t min_count = request.options.min_count.value_or(1);
  const uint64_t fill_id = category_id(feature.fill_text);
  std::string scratch;
  for (const auto& [id, text] : seen.distinct) {
    if (id != fill_id && column_stats.counts[id] >= min_count) {
      feature.vocabulary.emplace_back(plain_category(text, scratch));
    }
  }
  if (!feature.fill_text.empty() &&
      column_stats.counts[no_id] + column_stats.counts[fill_id] >= min_count) {
    feature.vocabulary.emplace_back(plain_category(feature.fill_text, scratch));
  }
  std::ranges::sort(feature.vocabulary);
}

/// Gives each id a place in the dense input, for a model without embedding tables.
void make_one_hot(Feature& feature) {
  if (feature.type == Feature::Type::categorical) {
    feature.dense_width = std::max<int64_t>(1, std::ssize(feature.vocabulary));
  } else if (feature.type == Feature::Type::buckets) {
    feature.dense_width = std::ssize(feature.boundaries) + 1;
  } else if (feature.type == Feature::Type::ids) {
    feature.dense_width = feature.hash_buckets;
    if (feature.hash_buckets > 0) return;
    refuse_key(
        "model.def",
        fmt::format("the column {} holds ids, and this model has no embedding tables",
                    backticked(feature.title)),
        "list it in `data.ignore`, give it `hash_buckets` in a [features.NAME] table, or use "
        "`mlp`");
  }
}

void fit_feature(const FeatureRequest& request, const ColumnStats& seen,
                 const FeatureStats& column_stats, Feature& feature) {
  if (feature.column.kind == Column::Kind::number)
    fit_number(request, column_stats.moments, feature);
  if (feature.type == Feature::Type::categorical)
    fit_vocabulary(request, seen, column_stats, feature);
  if (feature.type == Feature::Type::image) feature.scale = pixel_scale(seen.range);
  if (feature.type == Feature::Type::indices && feature.dense_width > 0)
    fit_dense_indices(column_stats, feature);
  feature.table_spans_layers = !request.options.table.empty();
}

void scale_as_pixels(const DataStats& stats, std::vector<Feature>& inputs) {
  Extent<float> range;
  for (size_t i = 0; i < inputs.size(); ++i) range.add(stats.columns[i].range);
  for (Feature& feature : inputs) {
    feature.mean = 0;
    feature.scale = pixel_scale(range);
  }
}

void check_inputs(const InferenceInput& input, const Features::Parts& parts) {
  if (parts.inputs.empty()) {
    refuse_key("data.train", fmt::format("{} has no column to learn from", backticked(input.file)),
               parts.ignored.empty()
                   ? "if its rows are split wrongly, set `data.delimiter`"
                   : fmt::format("these are empty or ignored: {}", listed(parts.ignored)));
  }
  int64_t width = 0;
  for (const Feature& feature : parts.inputs) {
    width += std::min(feature.dense_width, max_numeric_width + 1);
  }
  if (width <= max_numeric_width) return;
  refuse_key("data.train",
             fmt::format("a record makes more than {} numbers, which is the limit",
                         with_commas(max_numeric_width)),
             "use a model with embedding tables, such as `mlp`, or fewer `hash_buckets`");
}

}  // namespace

FittedFeatures fit_features(const InferenceInput& input, InferredSchema inferred,
                            const TrainingRecords& records, const PrepareContext& context) {
  Features::Parts& parts = inferred.parts;
  const std::vector<ColumnStats>& seen = records.stats.columns;
  fit_classes(input, *records.stats.find(input.label), parts.label);
  for (size_t i = 0; i < parts.inputs.size(); ++i) {
    settle_type(input.needs, inferred.requests[i], seen[i], parts.inputs[i]);
  }

  const auto column_stats = [&] {
    return compute_feature_stats(parts, records.store, records.selection, context);
  };
  std::vector<FeatureStats> feature_stats = column_stats();
  if (fit_outliers(input, records.stats, feature_stats, inferred)) feature_stats = column_stats();
  for (size_t i = 0; i < parts.inputs.size(); ++i) {
    fit_feature(inferred.requests[i], seen[i], feature_stats[i], parts.inputs[i]);
    if (!input.needs.takes_ids) make_one_hot(parts.inputs[i]);
  }
  if (parts.image.from_numbers) scale_as_pixels(records.stats, parts.inputs);
  if (parts.label.task == Task::regression) fit_label(feature_stats.back().moments, parts.label);
  check_inputs(input, parts);

  FittedFeatures fitted{.warnings = std::move(inferred.warnings)};
  warn_about_columns(
      {.input = input, .inferred = inferred, .records = records, .feature_stats = feature_stats},
      fitted);
  fitted.features = Features(std::move(parts));
  return fitted;
}

}  // namespace edl
