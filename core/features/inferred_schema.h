// How each column is used (as a number, category, id, label...), decided from column statistics
// before vocabularies and scales are fitted. A schema inferred from a sample is a guess. The full
// pass that imports the records checks the guess, and is repeated if the guess was wrong.
#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/features/column_roles.h"
#include "core/features/column_stats.h"
#include "core/features/data_options.h"
#include "core/features/features.h"
#include "core/features/layout.h"

namespace edl {

/// What a schema is inferred from, apart from the columns' statistics.
struct SchemaInferenceInput {
  const DataOptions& options;
  const ModelNeeds& needs;
  std::string file;    // The first data file.
  FileInfo file_info;  // What the first data file says about itself.
  /// The job's tasks, each with `label` set to its column's normalised name. Retrieval has none.
  std::vector<TaskOptions> labels;

  [[nodiscard]] bool is_label(const std::string& column) const {
    return std::ranges::count(labels, column, &TaskOptions::label) > 0;
  }
};

/// What the job asks for one feature.
struct FeatureRequest {
  FeatureOptions options;  // `options.type` is empty unless the job states or implies it.
  std::string key;         // The job key that asks for the feature. Empty if none does.
  /// Whether [features.NAME] covers just one column, and gives its name instead of a pattern.
  bool names_one_column = false;
  /// Reads whole numbers as categories. Set for a column in a feature cross, and for the first
  /// column of a two-tower model's `query` or `item`.
  bool prefers_categories = false;
  std::string sequence_job_key;  // The job key that makes the column a sequence, or empty.

  [[nodiscard]] bool is_type_inferred() const { return options.type.empty(); }
};

struct InferredSchema {
  Features::Spec spec;                     // The inputs, crosses and labels, not yet fitted.
  std::vector<FeatureRequest> requests;    // One for each of `spec.inputs`.
  std::set<std::string> possible_row_ids;  // Columns whose first values nearly all differ.
  bool has_raw_pixels = false;  // Whether images are raw pixel bytes, with no file format.
  std::vector<Diagnostic> warnings;

  /// Which columns a pass over the files keeps, and how it parses them.
  [[nodiscard]] Layout layout() const;
};

/// Throws a UserError when the job does not fit the columns.
InferredSchema infer_schema(const SchemaInferenceInput& input, const DataStats& stats);

/// The layout for scanning a sample of the records, which gathers statistics and stores nothing.
Layout sample_layout(const SchemaInferenceInput& input);

/// A combiner pools the embeddings of a list's items. An empty name gives `mean`.
Combiner combiner_named(const std::string& name);

/// How often a value must occur to enter the vocabulary. A word of free text must occur twice,
/// since a model can only overfit to a word that it saw once.
inline int64_t default_min_count(const Column& column) { return column.splits_into_words ? 2 : 1; }

/// Whether [data.image] asks for anything but its defaults.
bool is_set(const ImageOptions& image);

}  // namespace edl
