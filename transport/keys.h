#pragma once

#include "core/protocol/message.h"

namespace edl {

/// Draws a random secret, which all processes of one `edl` command share. Connections between hosts
/// use it as the pre-shared key of TLS, and so refuse every other process. Without `encrypt`, what
/// follows the handshake is sent in the clear. The result holds the secret and `encrypt`.
wire::LinkKeys draw_keys(bool encrypt);

}  // namespace edl
