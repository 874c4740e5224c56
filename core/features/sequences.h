// Lists that reach the model item by item: which columns they are, and how they are read.
#pragma once

#include <cstdint>

#include "core/features/inferred_schema.h"
#include "core/features/requests.h"

namespace edl {

/// Marks the requests with `combiner = "none"` as sequences, and the model's histories too. Each of
/// those is made to share a table with its target. Throws a UserError.
void request_sequences(const InferenceInput& input, const DataStats& stats,
                       ColumnRequests& requests);

/// Turns a feature of categories, ids or words into a sequence. Throws a UserError for any other.
void make_sequence(const FeatureRequest& request, const ColumnStats& seen, Feature& feature);

/// An item that training saw only in a history has a row, and so must be known as a target too. So
/// the features of a sequence's table get one vocabulary, but for those with their own `min_count`.
void share_vocabularies(const DataOptions& options, Features::Parts& parts);

}  // namespace edl
