// Adds new data's categories to the features' vocabularies. A category needs `min_count`
// occurrences. `header` is the training file's column names.
#include "core/features/vocabulary.h"

#include <algorithm>
#include <unordered_set>

#include "core/features/column_match.h"
#include "core/features/column_values.h"
#include "core/features/inferred_schema.h"
#include "core/features/sequences.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

int64_t min_count_of(const Feature& feature, const DataOptions& options,
                     const std::vector<std::string>& header) {
  for (const FeatureOptions& section : options.features) {  // The job's [features.NAME] tables.
    if (section.min_count &&
        covers_column(section.column_patterns(), feature.column.name, header)) {
      return *section.min_count;
    }
  }
  return default_min_count(feature.column);
}

}  // namespace

// `counted` has the counts of the categories, and `seen` has their spellings.
void extend_vocabulary(const ColumnStats& seen, FeatureStats counted, int64_t min_count,
                       Feature& feature) {
  const Column& column = feature.column;
  std::unordered_set<uint64_t> known;
  for (const std::string& value : feature.vocabulary) known.insert(value_id(column, value));
  std::string scratch;
  const auto add = [&](uint64_t id, std::string_view text) {
    if (counted.counts[id] >= min_count && known.insert(id).second) {
      feature.vocabulary.emplace_back(normalized_value(column, text, scratch));
    }
  };
  if (!feature.fill_text.empty()) {  // The category that replaces a missing value.
    const uint64_t fill_id = value_id(column, feature.fill_text);
    counted.counts[fill_id] += counted.counts[no_id];  // `no_id` stands for a missing value.
    add(fill_id, feature.fill_text);
  }
  for (const auto& [id, text] : seen.distinct) add(id, text);
  std::ranges::sort(feature.vocabulary);
}

void grow_vocabularies(const std::vector<ColumnStats>& seen,
                       const std::vector<FeatureStats>& counted, const DataOptions& options,
                       Features::Spec& spec) {
  for (size_t input = 0; input < spec.inputs.size(); ++input) {
    Feature& feature = spec.inputs[input];
    // A model imported from ONNX has a fixed number of categories, with no weights for a new one.
    if (feature.type != Feature::Type::categorical || !feature.onnx_input_name.empty()) continue;
    Feature grown = feature;
    extend_vocabulary(seen[input], counted[input], min_count_of(feature, options, spec.header),
                      grown);
    const int64_t size = std::ssize(grown.vocabulary);
    const bool is_one_hot = feature.dense_width > 0;
    if (seen[input].too_many_distinct || size > max_vocabulary) {
      if (is_one_hot) continue;
      // Switch to hashed ids, which need no vocabulary. Categories find their embedding row by the
      // same hash, so trained rows stay valid.
      grown.type = Feature::Type::ids;
      grown.vocabulary.clear();
    }
    if (is_one_hot) grown.dense_width = std::max<int64_t>(1, size);
    // `constant` says that training has seen only one value.
    grown.constant &= grown.vocabulary == feature.vocabulary;
    feature = std::move(grown);
  }
  // Merges the vocabularies of a sequence feature, such as a click history, and of the features
  // that use the same embedding table.
  share_vocabularies(options, spec);
}

}  // namespace edl
