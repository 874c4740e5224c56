#pragma once

#include "core/protocol/message.h"

namespace edl {

/// A new secret, which all processes of one command hold. Links between hosts admit nobody else.
wire::LinkKeys draw_keys(bool encrypt);

}  // namespace edl
