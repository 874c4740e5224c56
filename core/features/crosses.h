// Crosses: features whose id stands for a combination of other features' ids. They are computed as
// a minibatch is loaded, and so have no column in a store.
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
/// Any odd m with well-mixed bits would do. This is 2⁶⁴ over the golden ratio.
inline constexpr uint64_t cross_multiplier = 0x9E3779B97F4A7C15;

bool can_be_crossed(const Feature& feature);

/// Asks that the columns which a cross names be read as categories if they hold whole numbers,
/// unless the job states their type.
void request_crossed_columns(const InferenceInput& input, const DataStats& stats,
                             ColumnRequests& requests);

/// The names of the inputs that a [features] table crosses. Throws a UserError.
std::vector<std::string> crossed_inputs(const FeatureOptions& table, const Features::Parts& parts);

/// Appends each record's ids of `cross` to `field`: one for each way to take an id from every
/// source. Throws a UserError for a record that has too many.
void load_cross(const Feature& cross, std::span<const IdInput* const> sources, IdInput& field);

}  // namespace edl
