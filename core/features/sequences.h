// Sequences are list columns that reach the model item by item. This file decides which columns are
// sequences, and how they are read. A FeatureRequest is what the job asks for one feature.
// A SchemaInferenceInput holds the job's data options and what the model needs of its data.
#pragma once

#include <cstdint>

#include "core/features/inferred_schema.h"
#include "core/features/requests.h"

namespace edl {

/// Marks as sequences the requests with `combiner = "none"`, and the columns that the model names
/// as its `history`, such as the items that a user clicked. Each history shares an embedding table
/// with its `target`, the column of the item to score. Throws a UserError for invalid settings.
void request_sequences(const SchemaInferenceInput& input, const DataStats& stats,
                       ColumnRequests& requests);

/// Turns a feature of categories, ids or words into a sequence. Throws a UserError for a feature of
/// another type.
void make_sequence(const FeatureRequest& request, const ColumnStats& seen, Feature& feature);

/// Gives the features that share a sequence's embedding table one vocabulary, except those with
/// their own `min_count`. An item that training saw only in a history is then known as a target
/// too.
void share_vocabularies(const DataOptions& options, Features::Spec& spec);

}  // namespace edl
