#pragma once

namespace edl {

/// Starts to load the cache line at `address`. GCC drops the calls of a function that does nothing
/// but `__builtin_prefetch`, and the empty statement makes it keep them.
inline void prefetch_line(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

}  // namespace edl
