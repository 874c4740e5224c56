#pragma once

#include <string>
#include <string_view>

#include "core/checkpoint/manifest.h"

namespace edl {

/// The state as JSON, as a manifest has it. Every double is read back exactly.
std::string state_to_text(TrainingState state);

/// Throws std::invalid_argument for any other text.
TrainingState state_from_text(std::string_view text);

}  // namespace edl
