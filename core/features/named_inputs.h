// Chooses the features of a model imported from ONNX. Such a model has named inputs, which by
// default take their columns' values unchanged. A SchemaInferenceInput is unrelated: it holds the
// job's data options, the model's needs and the first data file, to infer a schema from.
#pragma once

#include <string>
#include <vector>

#include "core/features/inferred_schema.h"

namespace edl {

/// Replaces the features in `inferred` with those that feed the model's named inputs, in the order
/// of those inputs. Throws a UserError.
void bind_named_inputs(const SchemaInferenceInput& input, const DataStats& stats,
                       InferredSchema& inferred);

/// Returns the feature that feeds a column, whose statistics are `seen`, to the input `target`.
/// `default_feature` is what a built-in model would get for the column, or null if it
/// has none. That feature is used for sparse vectors, and when the job asks for an encoding. Fills
/// in defaults in `request`, the job's options for the feature. Throws a UserError.
Feature feature_for_input(const NamedInput& target, const ColumnStats& seen, NumberStyle numbers,
                          const Feature* default_feature, FeatureRequest& request);

/// Whether a column holds numbers, booleans or lists of them.
bool holds_numbers_or_booleans(const ColumnStats& seen, NumberStyle numbers);

/// Whether a feature's ids are one-hot encoded in the dense input, and not passed on as ids.
bool is_one_hot(const ModelNeeds& needs, const Feature& feature);

/// Sets from `stats` the length to which each column of integer lists is padded, and warns of
/// values that will not train well as they are.
void fit_named_inputs(const ModelNeeds& needs, const DataStats& stats, InferredSchema& inferred);

/// Sets the length of each list feature for which the job states `features.NAME.max_length`. Lists
/// that had the same length, such as tokens and their mask, change together. Throws a UserError.
Features with_max_lengths(const Features& features, const DataOptions& options);

/// Locates each named input's values within a minibatch of these features.
std::vector<InputPart> input_parts_of(const Features::Spec& features);

}  // namespace edl
