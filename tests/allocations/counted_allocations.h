#pragma once

#include <cstdint>

namespace edl::test {

/// The calls of `operator new` on all threads. A program that uses this gets a counting one.
int64_t allocations_so_far();

}  // namespace edl::test
