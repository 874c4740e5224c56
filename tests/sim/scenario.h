#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/sim/world.h"

namespace edl::sim {

/// Adds the job's keys to `story`.
Plan random_plan(SeededRandom& random, std::string& story);
NetworkConditions random_network(SeededRandom& random);

/// `EDL_SIM_SEEDS` seeds, from `EDL_SIM_SEED` on.
std::vector<uint64_t> seeds_to_run(uint64_t usual_count);

/// Draws a job, a network and faults from the seed, runs the job to its end (resuming as a user
/// would) and checks its guarantees. Returns the broken one with a log of the run, or "".
std::string violated_guarantee(uint64_t seed);

}  // namespace edl::sim
