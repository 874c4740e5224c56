#pragma once

#include <cstdint>

#include <sys/random.h>

#include "core/base/error.h"

namespace edl {

/// Draws from the system's entropy, for ids and names that must not be guessed or collide.
inline uint64_t random_number() {
  uint64_t number = 0;
  if (::getentropy(&number, sizeof number) != 0) throw_errno("cannot draw", "a random number");
  return number;
}

}  // namespace edl
