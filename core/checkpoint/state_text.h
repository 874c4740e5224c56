#pragma once

#include <string>
#include <string_view>

#include "core/checkpoint/manifest.h"

namespace edl {

/// The training state as JSON, in the form that a checkpoint's manifest uses. Doubles round-trip
/// exactly.
std::string state_to_text(TrainingState state);

/// Parses the output of `state_to_text`. Throws std::invalid_argument for any other text.
TrainingState state_from_text(std::string_view text);

}  // namespace edl
