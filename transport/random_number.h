#pragma once

#include <cstdint>

#include <sys/random.h>

#include "core/base/error.h"

namespace edl {

/// From the system's entropy, for names that others must not guess or hit by chance.
inline uint64_t random_number() {
  uint64_t number = 0;
  if (::getentropy(&number, sizeof number) != 0) throw_errno("cannot draw", "a random number");
  return number;
}

}  // namespace edl
