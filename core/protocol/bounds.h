#pragma once

#include "core/protocol/message.h"

namespace edl {

/// Whether each count and time in a message's header is one that some job could reach, so that
/// arithmetic on it cannot overflow. The receiver still checks the values against its own job.
bool has_plausible_numbers(const wire::Envelope& header);

}  // namespace edl
