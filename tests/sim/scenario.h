#pragma once

#include <cstdint>
#include <string>

namespace edl::sim {

/// Draws a job, a network and faults from the seed, runs the job to its end (resuming as a user
/// would) and checks its guarantees. Returns the broken one with a log of the run, or "".
std::string violated_guarantee(uint64_t seed);

}  // namespace edl::sim
