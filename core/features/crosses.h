// Crosses: features whose id stands for a combination of other features' ids. They are computed as
// a minibatch is loaded, and so are not stored with the imported records.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/features/inferred_schema.h"
#include "core/features/requests.h"
#include "core/schema/minibatch.h"

namespace edl {

/// The cross of the ids a, b and c is (a · m + b) · m + c modulo 2⁶⁴, which ONNX can compute too.
/// Any odd m with well-mixed bits would do. This m is 2⁶⁴ over the golden ratio.
inline constexpr uint64_t cross_multiplier = 0x9E3779B97F4A7C15;

bool can_be_crossed(const Feature& feature);

/// Adds to `requests` that each crossed column be read as categories if it holds whole numbers,
/// unless the job states its type. `input` is what the data's schema is inferred from.
void request_crossed_columns(const SchemaInferenceInput& input, const DataStats& stats,
                             ColumnRequests& requests);

/// The names of the input features that the job's [features.NAME] table crosses. `spec` lists all
/// of the job's features. Throws a UserError if a named one does not exist or cannot be crossed, or
/// if NAME is taken.
std::vector<std::string> crossed_inputs(const FeatureOptions& table, const Features::Spec& spec);

/// Appends each record's ids of `cross` to `field`: one for each way to take an id from every
/// crossed feature in `sources`. Throws a UserError for a record with too many combinations.
void load_cross(const Feature& cross, std::span<const IdInput* const> sources, IdInput& field);

}  // namespace edl
