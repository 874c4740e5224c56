// Fits the features that feed the named inputs of a model imported from ONNX, chiefly the lengths
// that lists are padded to, and says where a minibatch holds each input's values.
#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/features/column_match.h"
#include "core/features/named_inputs.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

/// Larger numbers get a warning: initial weights and typical learning rates assume inputs near 1.
constexpr double large_number_threshold = 100;

/// Lays sparse `index:value` pairs out as a dense vector. Indices count from 1 unless a 0 occurs.
void make_pairs_dense(const NamedInput& input, const ColumnStats& seen, Feature& feature) {
  feature.id_field_count = 1;  // The default, since the indices will not be read as ids.
  feature.first_index = seen.indices.least == 0 ? 0 : 1;
  const auto most = static_cast<int64_t>(std::min<uint64_t>(seen.indices.most, max_numeric_width));
  feature.dense_width = std::max(input.width.value_or(1), most + 1 - feature.first_index);
  feature.index_scales.assign(feature.dense_width, 1);
}

const NamedInput& named_input_of(const ModelNeeds& needs, const Feature& feature) {
  return *std::ranges::find(needs.onnx_inputs, feature.onnx_input_name, &NamedInput::name);
}

/// The length that the feature's lists are padded to, or 0 if they are not padded. A sequence is
/// either an imported model's padded input, or a list of ids with `Combiner::none`.
int64_t padded_length(const Feature& feature) {
  return feature.column.is_padded_sequence ? feature.column.width : feature.max_length;
}

/// Whether `feature` is a sequence that a [features.NAME] table other than `table` defines. A job
/// may use two such tables to make a short and a long sequence of one column.
bool is_sequence_of_another(const FeatureOptions& table, const Feature& feature,
                            const DataOptions& options) {
  const auto names_it = [&](const FeatureOptions& some) {
    return normalized_column_name(some.name) == feature.name;
  };
  return feature.combiner == Combiner::none && !names_it(table) &&
         std::ranges::any_of(options.features, names_it);
}

void set_padded_length(int64_t length, Feature& feature) {
  if (feature.combiner == Combiner::none) {
    feature.max_length = length;
    return;
  }
  feature.column.width = length;
  if (feature.type == Feature::Type::numeric) feature.dense_width = length;
}

bool has_large_values(const Extent<double>& range) {
  return std::max(-range.least, range.most) > large_number_threshold;
}

/// `large` names the columns that have large numbers, and `with_gaps` those that some records lack.
void warn_of_values(const std::vector<std::string>& large,
                    const std::vector<std::string>& with_gaps, const DataStats& stats,
                    InferredSchema& inferred) {
  const auto warn = [&](std::string message, std::string hint) {
    inferred.warnings.push_back(
        {.code = "suspect_data", .message = std::move(message), .hint = std::move(hint)});
  };
  if (!large.empty()) {
    warn(fmt::format("an imported model gets numbers as written, and those of {} pass {}",
                     listed(large), large_number_threshold),
         "unless the module scales them, set `transform = \"standardize\"` in a [features.NAME] "
         "table; `transform = \"none\"` says that they are right");
  }
  if (!with_gaps.empty()) {
    warn(fmt::format("some records lack {}, and the model gets 0 there", listed(with_gaps)),
         "keep the id 0 for that, or fill the gaps in the data");
  }
  for (const LabelFeature& label : inferred.spec.labels) {
    if (label.task != Task::regression || !has_large_values(stats.find(label.column.name)->range))
      continue;
    warn(fmt::format("an imported model learns the label as written, and {} passes {}",
                     backticked(label.title), large_number_threshold),
         "it learns faster if the module multiplies its output by the label's deviation and adds "
         "the mean");
  }
}

}  // namespace

// `needs` says what the model requires of its inputs.
bool is_one_hot(const ModelNeeds& needs, const Feature& feature) {
  if (!feature.onnx_input_name.empty())
    return named_input_of(needs, feature).kind != NamedInput::Kind::integers;
  // With `takes_ids` the model embeds all categories. With `takes_hashes` it embeds at least the
  // features of type `ids`, which are hashed and have no vocabulary.
  return !needs.takes_ids && feature.combiner != Combiner::none &&
         (!needs.takes_hashes || feature.type != Feature::Type::ids);
}

void fit_named_inputs(const ModelNeeds& needs, const DataStats& stats, InferredSchema& inferred) {
  std::vector<Feature>& features = inferred.spec.inputs;
  std::vector<std::string> large;
  std::vector<std::string> with_gaps;
  for (size_t i = 0; i < features.size(); ++i) {
    Feature& feature = features[i];
    const ColumnStats& seen = stats.columns[i];
    // Pass values on unchanged, even if training saw only one value in the column.
    feature.constant = false;
    if (seen.has_sparse_pairs) make_pairs_dense(named_input_of(needs, feature), seen, feature);
    // `requests[i]` is what the job says of the feature. Its `key` is empty if it says nothing.
    // `stores_doubles` marks the columns of numbers or timestamps, as opposed to pixels.
    if (feature.column.stores_doubles && inferred.requests[i].key.empty() &&
        has_large_values(seen.range))
      large.push_back(feature.title);  // The column's name as the file spells it.
    if (!feature.column.is_padded_sequence) continue;

    if (feature.type == Feature::Type::numeric) {
      if (!inferred.requests[i].options.fill) feature.fill = 0;  // A missing list is all padding.
    } else if (seen.lengths.most > 1) {
      feature.column.width = std::max(feature.column.width, seen.lengths.most);
    } else {
      feature.column.width = 1;
      const int64_t values = seen.numbers + seen.non_numbers;
      if (!feature.column.is_list && values < stats.records) with_gaps.push_back(feature.title);
    }
  }
  warn_of_values(large, with_gaps, stats, inferred);
}

Features with_max_lengths(const Features& features, const DataOptions& options) {
  const Features::Spec& before = features.spec();
  std::map<size_t, int64_t> stated;  // The job's `max_length`, by the feature's index.
  // Old length to new. Lists of equal length, such as tokens and their mask, change together.
  std::map<int64_t, int64_t> new_lengths;
  for (const FeatureOptions& table : options.features) {
    if (!table.max_length) continue;
    bool applies = false;
    for (size_t i = 0; i < before.inputs.size(); ++i) {
      const Feature& feature = before.inputs[i];
      if ((!feature.column.is_padded_sequence && feature.combiner != Combiner::none) ||
          !covers_column(table.column_patterns(), feature.column.name, before.header) ||
          is_sequence_of_another(table, feature, options))
        continue;
      applies = true;
      stated[i] = *table.max_length;
      if (padded_length(feature) > 1) new_lengths[padded_length(feature)] = *table.max_length;
    }
    if (applies) continue;
    refuse_key(fmt::format("features.{}.max_length", table.name),
               fmt::format("{} is no sequence, and no list that is padded for an imported model",
                           backticked(table.name)),
               "remove `max_length`, or make it a sequence with `combiner = \"none\"`");
  }
  if (stated.empty()) return features;

  Features::Spec spec = before;
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    Feature& feature = spec.inputs[i];
    if (stated.contains(i)) {
      set_padded_length(stated[i], feature);
    } else if (new_lengths.contains(padded_length(feature))) {
      set_padded_length(new_lengths[padded_length(feature)], feature);
    }
  }
  return Features(std::move(spec));
}

std::vector<InputPart> input_parts_of(const Features::Spec& features) {
  using enum InputPart::Source;
  std::vector<InputPart> parts;
  int64_t next_float = 0;
  int64_t next_id_field = 0;
  bool has_image = false;
  for (const Feature& feature : features.inputs) {
    if (feature.onnx_input_name.empty()) return {};
    InputPart part{.input = feature.onnx_input_name, .column = feature.title};
    if (feature.type == Feature::Type::image ||
        (features.image.from_numeric_columns && feature.dense_width > 0)) {
      if (std::exchange(has_image, true)) continue;
      part.source = image;
      part.width = element_count(features.image.shape);
    } else if (feature.dense_width > 0) {
      part.index = std::exchange(next_float, next_float + feature.dense_width);
      part.width = feature.dense_width;
    } else {
      part.source = ids;
      part.index = std::exchange(next_id_field, next_id_field + feature.id_field_count);
      part.width =
          feature.column.is_padded_sequence ? std::max<int64_t>(1, feature.column.width) : 1;
    }
    parts.push_back(std::move(part));
  }
  return parts;
}

}  // namespace edl
