// Fits each feature and label to the training data: its scale, outlier bounds, vocabulary and
// width. `ModelNeeds` says what inputs the model takes. `seen` is a column's statistics, a
// `request` is what the job asks for a column, and a `title` is a column's name as the file spells
// it. `Features::Spec` lists the input features and the labels.
#include "core/features/fit.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/features/bins.h"
#include "core/features/calendar.h"
#include "core/features/column_values.h"
#include "core/features/column_warnings.h"
#include "core/features/date_order.h"
#include "core/features/feature_stats.h"
#include "core/features/image_input.h"
#include "core/features/label.h"
#include "core/features/named_inputs.h"
#include "core/features/sequences.h"
#include "core/features/stored_labels.h"
#include "core/features/value_counts.h"
#include "core/features/vocabulary.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

constexpr float full_brightness = 255;

/// For a model that cuts numbers into bins, `index:value` data with no index above this is read as
/// dense numbers, and not as ids.
constexpr uint64_t max_binned_index = 1000;

constexpr double max_outlier_share = 0.5;
/// Far-out label values are outliers only below this share of the records. More frequent ones are
/// something to predict.
constexpr double max_outlier_label_share = 0.01;

/// The divisor that brings pixels into [0, 1]. Pixels given as numbers may run to 1 or to 255.
float pixel_scale(const Extent<double>& range) {
  constexpr float clearly_above_one = 8;
  return range.least >= 0 && range.most > clearly_above_one ? full_brightness : 1;
}

/// Decides whether a column of indices becomes id fields or a dense vector, and of what size. A
/// model that fixes its ids' count or limit, or comes from ONNX, has decided already. One that
/// `takes_hashes` accepts ids too large for a dense vector, even if it takes no other ids.
void settle_indices(const ModelNeeds& needs, const ColumnStats& seen, Feature& feature) {
  if (needs.id_count || needs.id_limit || !needs.onnx_inputs.empty()) return;
  if ((needs.takes_ids && (!needs.takes_bins || seen.indices.most > max_binned_index)) ||
      (needs.takes_hashes && seen.indices.most >= max_numeric_width)) {
    const bool has_fixed_length =
        seen.lengths.least == seen.lengths.most && seen.lengths.most <= max_columns;
    feature.id_field_count = has_fixed_length ? std::max<int64_t>(1, seen.lengths.most) : 1;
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

/// Decides the feature's final type and parsing rules, from its column's statistics alone.
void settle_type(const ModelNeeds& needs, const FeatureRequest& request, const ColumnStats& seen,
                 Feature& feature) {
  Column& column = feature.column;
  // An "unfit" or "stray" value is one that does not parse. It makes its record invalid, or
  // counts as missing. The latter is only for a number column with strays in the training data.
  column.refuses_unfit_values = column.refuses_unfit_values ||
                                column.kind != Column::Kind::number ||
                                stray_values(column, seen) == 0;
  // A column of 0 and 1 may be spelt `False` and `True` in later data. `stores_doubles` marks the
  // columns of numbers or timestamps, as opposed to pixels.
  column.reads_boolean_words |= column.stores_doubles && !column.is_timestamp &&
                                seen.non_numbers == 0 && !seen.has_fractions &&
                                seen.range.least >= 0 && seen.range.most <= 1;
  check_date_order(feature, seen);
  if (feature.type == Feature::Type::indices) settle_indices(needs, seen, feature);
  if (feature.type != Feature::Type::categorical || !seen.too_many_distinct) return;
  if (!request.is_type_inferred() && !column.splits_into_words) {
    refuse_key(request.key,
               fmt::format("the distinct values of {} pass a vocabulary's limit of {}",
                           backticked(feature.title), seen.exceeded_limit_text()),
               "read it as `ids`, which have no limit");
  }
  feature.type = Feature::Type::ids;
}

Extent<double> range_of(const std::vector<NumberBin>& bins) {
  return {bins.front().range.least, bins.back().range.most};
}

/// A value beyond the returned bounds is replaced by a stand-in: a number just outside the range of
/// the inliers (`usual_numbers`). `histograms` has the one key 0, or for `index:value` data a key
/// for each position in the dense vector.
OutlierBounds find_outliers(const FeatureStats& feature_stats, double max_share) {
  if (feature_stats.histograms.empty()) return {};
  const std::vector<NumberBin>& bins = feature_stats.histograms.at(0);
  const NumberBin inliers = usual_numbers(bins, max_share);
  if (inliers.count < least_usual_numbers) return {};
  return outliers_beyond(inliers.range, /*all=*/range_of(bins));
}

/// The bounds to which a timestamp is clamped as a numeric input. A trend that the model learns
/// from the timestamp goes on for a little beyond the training data's range, and then stays level.
OutlierBounds bounds_of_trend(const FeatureStats& feature_stats) {
  const Extent<double> inliers =
      usual_numbers(feature_stats.histograms.at(0), max_outlier_share).range;
  OutlierBounds bounds = outliers_beyond(inliers, /*all=*/inliers);
  bounds.below = bounds.low_stand_in;
  bounds.above = bounds.high_stand_in;
  return bounds;
}

bool has_outliers_in(const Extent<double>& range, const OutlierBounds& outliers) {
  return range.least < outliers.below || range.most > outliers.above;
}

/// Sets what counts as an outlier in each column. Returns whether the data has any, and warns.
bool fit_outliers(const SchemaInferenceInput& input, const DataStats& stats,
                  const std::vector<FeatureStats>& feature_stats, InferredSchema& inferred) {
  Features::Spec& spec = inferred.spec;
  std::vector<std::string> titles;
  for (size_t i = 0; i < spec.inputs.size() && !spec.image.from_numeric_columns; ++i) {
    Feature& feature = spec.inputs[i];
    if ((feature.type != Feature::Type::numeric && !feature.column.is_timestamp) ||
        feature_stats[i].histograms.empty())
      continue;
    if (inferred.requests[i].options.transform == "none") continue;
    feature.outliers = feature.column.is_timestamp
                           ? bounds_of_trend(feature_stats[i])
                           : find_outliers(feature_stats[i], max_outlier_share);
    if (has_outliers_in(range_of(feature_stats[i].histograms.at(0)), feature.outliers)) {
      titles.push_back(feature.title);
    }
  }
  // A label gets bounds only if the data has outliers in it, so that a later job that starts from
  // this model (`model.init_from`) can learn labels of any new range.
  for (size_t i = 0; i < spec.labels.size() && input.needs.onnx_inputs.empty(); ++i) {
    const OutlierBounds outliers =
        find_outliers(feature_stats[spec.inputs.size() + i], max_outlier_label_share);
    if (!has_outliers_in(label_stats(input, stats, i).range, outliers)) continue;
    spec.labels[i].outliers = outliers;
    titles.push_back(spec.labels[i].title);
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
  if (label.task != Task::regression) return;
  label.mean = moments.mean;
  label.scale = moments.scale();
  OutlierBounds& outliers = label.outliers;
  if (std::isinf(outliers.below) && std::isinf(outliers.above)) return;
  for (double* value :
       {&outliers.below, &outliers.above, &outliers.low_stand_in, &outliers.high_stand_in}) {
    *value = (*value - label.mean) / label.scale;
  }
}

/// For `index:value` data: scales each index's values by their largest magnitude that is no
/// outlier.
void fit_dense_indices(const FeatureStats& feature_stats, Feature& feature) {
  feature.index_scales.assign(feature.dense_width, 1);
  for (auto [position, bins] : feature_stats.histograms) {
    // Records that lack this index have the value 0 for it.
    bins.insert(bins.begin(), {.range = {0, 0}, .count = 1});
    const auto largest = static_cast<float>(usual_numbers(bins, max_outlier_share).range.most);
    if (std::isnormal(largest)) feature.index_scales[position] = largest;
  }
  // Once scaled, the inliers' magnitudes lie in [0, 1].
  const OutlierBounds magnitudes = outliers_beyond({0, 1}, /*all=*/{0, 1});
  feature.outliers = {.below = -magnitudes.above,
                      .above = magnitudes.above,
                      .low_stand_in = -magnitudes.high_stand_in,
                      .high_stand_in = magnitudes.high_stand_in};
}

void fit_number(const FeatureRequest& request, const Moments& moments, Feature& feature) {
  const std::optional<double> fill = parse_double(request.options.fill.value_or(""));
  if (request.options.fill && !fill) {
    refuse_key(
        request.key + ".fill",
        fmt::format("{} holds numbers, and its `fill` is not one", backticked(feature.title)),
        "give a number, or set `type` to \"categorical\"");
  }
  feature.fill = moments.mean;
  if (fill) feature.fill = feature.takes_signed_log ? signed_log(*fill) : *fill;
  if (feature.type == Feature::Type::buckets) return;
  feature.dense_width = feature.column.width;
  if (request.options.transform == "none") return;
  feature.mean = moments.mean;
  feature.scale = moments.scale();
}

/// Gives a one-hot input to each hour, weekday, month and day of the month seen. Any of these four
/// parts of a date that never varies gets no input. The values of all four are numbered in one run
/// of codes, and `calendar_starts` has each part's first code.
void fit_calendar(const FeatureStats& feature_stats, Feature& feature) {
  for (size_t part = 0; part + 1 < calendar_starts.size(); ++part) {
    std::vector<int64_t> codes;
    for (int64_t code = calendar_starts[part]; code < calendar_starts[part + 1]; ++code) {
      if (feature_stats.counts.contains(code)) codes.push_back(code);
    }
    if (codes.size() > 1)
      feature.one_hot_calendar_codes.insert(feature.one_hot_calendar_codes.end(), codes.begin(),
                                            codes.end());
  }
  feature.dense_width += std::ssize(feature.one_hot_calendar_codes);
}

/// Gives missing numbers an indicator input, unless the job has chosen a `fill` for them. Clamps a
/// number that never varied to its one value, since training cannot have set its weights.
void fit_missing_and_constant(const FeatureRequest& request, const FeatureStats& feature_stats,
                              int64_t records, Feature& feature) {
  const bool has_missing =
      feature_stats.moments.count < static_cast<double>(records * feature.column.width);
  Extent<double> range;
  for (const auto& [position, bins] : feature_stats.histograms) range.add(range_of(bins));
  feature.marks_missing = has_missing && !feature_stats.histograms.empty() && !request.options.fill;
  if (feature.marks_missing && feature.type != Feature::Type::buckets) ++feature.dense_width;
  if (has_missing) range.add(feature.fill);
  if (range.least < range.most) return;
  feature.outliers = {.below = range.most,
                      .above = range.most,
                      .low_stand_in = range.most,
                      .high_stand_in = range.most};
  feature.constant = !feature.marks_missing;
}

/// One-hot encodes the feature's ids in the dense input, for a model without embedding tables.
void make_one_hot(Feature& feature) {
  if (feature.type == Feature::Type::categorical) {
    feature.dense_width = std::max<int64_t>(1, std::ssize(feature.vocabulary));
  } else if (feature.type == Feature::Type::buckets) {
    feature.dense_width = std::ssize(feature.boundaries) + (feature.marks_missing ? 2 : 1);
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
                 const FeatureStats& feature_stats, Feature& feature) {
  if (feature.column.kind == Column::Kind::number)
    fit_number(request, feature_stats.moments, feature);
  if (feature.column.is_timestamp) fit_calendar(feature_stats, feature);
  if (feature.type == Feature::Type::categorical) {
    extend_vocabulary(seen, feature_stats,
                      request.options.min_count.value_or(default_min_count(feature.column)),
                      feature);
  }
  if (feature.type == Feature::Type::image) {
    feature.scale = seen.max_16_bit_pixel > 0 ? scale_of_16_bits(seen) : pixel_scale(seen.range);
  }
  if (feature.type == Feature::Type::indices && feature.dense_width > 0)
    fit_dense_indices(feature_stats, feature);
  // If the job names the feature's embedding table, all embedding layers use that one table.
  feature.layers_share_table = !request.options.table.empty();
}

bool is_constant_category(const Feature& feature, const FeatureStats& feature_stats,
                          int64_t records) {
  if (feature.column.is_list || feature.vocabulary.size() != 1) return false;
  const auto found = feature_stats.counts.find(category_id(feature.vocabulary[0]));
  return found != feature_stats.counts.end() && found->second == records;
}

void scale_as_pixels(const DataStats& stats, std::vector<Feature>& inputs) {
  Extent<double> range;
  for (size_t i = 0; i < inputs.size(); ++i) range.add(stats.columns[i].range);
  for (Feature& feature : inputs) {
    feature.mean = 0;
    feature.scale = pixel_scale(range);
  }
}

void check_target_count(const Features::Spec& spec) {
  if (const int64_t count = target_count(spec); count > max_tasks) {
    refuse_key(
        "task",
        fmt::format("the labels make {}, and the limit is {}", counted(count, "task"), max_tasks),
        "each label of a multi-label column is a task; merge some with `label_map`");
  }
}

void check_inputs(const SchemaInferenceInput& input, const Features::Spec& spec) {
  if (spec.inputs.empty()) {
    refuse_key("data.train", fmt::format("{} has no column to learn from", backticked(input.file)),
               spec.ignored.empty()
                   ? "if its rows are split wrongly, set `data.delimiter`"
                   : fmt::format("these are empty or ignored: {}", listed(spec.ignored)));
  }
  int64_t width = 0;
  for (const Feature& feature : spec.inputs) {
    width += std::min(feature.dense_width, max_numeric_width + 1);
  }
  if (width <= max_numeric_width) return;
  refuse_key("data.train",
             fmt::format("a record makes more than {} numbers, which is the limit",
                         with_commas(max_numeric_width)),
             "use a model with embedding tables, such as `mlp`, or fewer `hash_buckets`");
}

}  // namespace

FittedFeatures fit_features(const SchemaInferenceInput& input, InferredSchema inferred,
                            const TrainingRecords& records, const PrepareContext& context) {
  Features::Spec& spec = inferred.spec;
  const std::vector<ColumnStats>& seen = records.stats.columns;
  for (size_t i = 0; i < spec.labels.size(); ++i) {
    fit_classes(input.labels[i], input.needs, label_stats(input, records.stats, i), spec.labels[i]);
  }
  check_target_count(spec);
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    settle_type(input.needs, inferred.requests[i], seen[i], spec.inputs[i]);
  }

  const auto compute_stats = [&] {
    return compute_feature_stats(spec, records.store, records.selection, context);
  };
  std::vector<FeatureStats> feature_stats = compute_stats();
  // If there are outliers, the statistics are computed again with the outliers replaced.
  if (fit_outliers(input, records.stats, feature_stats, inferred)) feature_stats = compute_stats();
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    fit_feature(inferred.requests[i], seen[i], feature_stats[i], spec.inputs[i]);
    const int64_t count = feature_stats[i].records;
    if (spec.inputs[i].column.stores_doubles && input.needs.onnx_inputs.empty())
      fit_missing_and_constant(inferred.requests[i], feature_stats[i], count, spec.inputs[i]);
    spec.inputs[i].constant |= is_constant_category(spec.inputs[i], feature_stats[i], count);
    if (is_one_hot(input.needs, spec.inputs[i])) make_one_hot(spec.inputs[i]);
  }
  share_vocabularies(input.options, spec);
  if (spec.image.from_numeric_columns) scale_as_pixels(records.stats, spec.inputs);
  if (!input.needs.onnx_inputs.empty()) fit_named_inputs(input.needs, records.stats, inferred);
  for (size_t i = 0; i < spec.labels.size() && input.needs.onnx_inputs.empty(); ++i) {
    fit_label(feature_stats[spec.inputs.size() + i].moments, spec.labels[i]);
  }
  check_inputs(input, spec);
  if (input.needs.takes_bins) fit_bins(records.store, records.selection, spec);
  fit_missing_and_unseen_shares(feature_stats, records.store, records.selection, context.threads,
                                spec);

  FittedFeatures fitted{.warnings = std::move(inferred.warnings)};
  warn_about_columns(
      {.input = input, .inferred = inferred, .records = records, .feature_stats = feature_stats},
      fitted);
  fitted.features = Features(std::move(spec));
  return fitted;
}

}  // namespace edl
