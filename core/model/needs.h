#pragma once

#include "core/config/node.h"
#include "core/schema/schema.h"

namespace edl {

/// Reads the [data] table of a model's TOML definition, which states what data the model needs.
/// Throws a UserError if the table is invalid.
ModelNeeds read_needs(const config::Node& table);

/// The schema of a model's typical data, used to display the model when there is no job.
Schema example_schema(const ModelNeeds& needs);

}  // namespace edl
