#include <doctest/doctest.h>

#include "tests/sim/scenario.h"

namespace edl::sim {

TEST_CASE("random jobs keep every promise under random faults") {
  for (const uint64_t seed : seeds_to_run(2000)) {
    INFO("replay with EDL_SIM_SEED=", seed, " EDL_SIM_SEEDS=1 build/tests/test_sim");
    const std::string broken = violated_guarantee(seed);
    REQUIRE_MESSAGE(broken.empty(), broken);
  }
}

}  // namespace edl::sim
