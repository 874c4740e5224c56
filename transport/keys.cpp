#include "transport/keys.h"

#include <array>

#include <fmt/format.h>
#include <sys/random.h>

namespace edl {

// Generates the random secret that the processes of one command share, as TLS's pre-shared key.
// Without `encrypt`, what follows the handshake is sent in the clear.
wire::LinkKeys draw_keys(bool encrypt) {
  std::array<unsigned char, 32> bytes{};
  if (::getentropy(bytes.data(), bytes.size()) != 0) throw_errno("cannot draw", "a secret");
  wire::LinkKeys keys;
  keys.set_secret(fmt::format("{:02x}", fmt::join(bytes, "")));
  keys.set_encrypt(encrypt);
  return keys;
}

}  // namespace edl
