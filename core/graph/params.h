// Converts between TOML nodes and the checked settings of a model or layer.
#pragma once

#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/config/node.h"
#include "include/edl/settings.h"

namespace edl {

/// Reads every declared setting from the TOML `table`, or else takes its default. `where` names the
/// table in the errors that are added to `problems`.
Settings read_settings(const std::vector<Param>& declared, const config::Node& table,
                       const std::string& where, Problems& problems);

config::Node node_of(const Setting& setting);
config::Node node_of(const Settings& settings);

/// Throws the errors in `problems`, if there are any, as errors in the model's definition.
void throw_if_model_is_invalid(Problems problems);

/// Throws a UserError about a model's definition. Without `place`, a location in a file, the error
/// points at the job's `model.def`.
[[noreturn]] void throw_invalid_model(std::string message, std::string hint,
                                      std::optional<Place> place = {});

}  // namespace edl
