#pragma once

namespace edl {

/// Starts to load the cache line at `address`. GCC drops calls to a function that does nothing but
/// `__builtin_prefetch`; the empty `asm` statement prevents that.
inline void prefetch_line(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

}  // namespace edl
