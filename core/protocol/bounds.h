#pragma once

#include "core/protocol/message.h"

namespace edl {

/// Whether each count and time in a header is one that some job could reach, so that a role can do
/// arithmetic on it. The role still checks the values against its own job.
bool is_within_bounds(const wire::Envelope& header);

}  // namespace edl
