// The features of an imported model, whose inputs have names and take their columns as written.
#pragma once

#include <string>
#include <vector>

#include "core/features/inferred_schema.h"

namespace edl {

/// Replaces the features that any other model would get with those that the model's inputs take, in
/// their order. Throws a UserError.
void bind_named_inputs(const InferenceInput& input, const DataStats& stats,
                       InferredSchema& inferred);

/// The feature that gives a column to `target`. `usual` is the one that any other model would get,
/// or null. Sets the defaults of `request`. Throws a UserError.
Feature feature_for_input(const NamedInput& target, const ColumnStats& seen, NumberStyle numbers,
                          const Feature* usual, FeatureRequest& request);

/// Whether a column holds numbers, booleans or lists of them.
bool holds_plain_numbers(const ColumnStats& seen, NumberStyle numbers);

/// Whether a feature's ids are one-hot encoded in the dense input, and not passed on as ids.
bool is_one_hot(const ModelNeeds& needs, const Feature& feature);

/// Fits the lengths of lists, and warns of values that will not train well as they are.
void fit_named_inputs(const ModelNeeds& needs, const DataStats& stats, InferredSchema& inferred);

/// Applies `features.NAME.max_length`, which a job may change for fitted features too. Lists that
/// had the same length, such as tokens and their mask, change together. Throws a UserError.
Features with_max_lengths(const Features& features, const DataOptions& options);

/// Where minibatches of these features hold each input's values.
std::vector<InputPart> input_parts_of(const Features::Parts& features);

}  // namespace edl
