#include <cstdlib>

#include <doctest/doctest.h>

#include "tests/sim/scenario.h"

namespace edl::sim {
namespace {

uint64_t number_in(const char* variable, uint64_t otherwise) {
  const char* text = secure_getenv(variable);
  return text == nullptr ? otherwise : std::strtoull(text, nullptr, 10);
}

}  // namespace

TEST_CASE("random jobs keep every promise under random faults") {
  const uint64_t first = number_in("EDL_SIM_SEED", 0);
  const uint64_t count = number_in("EDL_SIM_SEEDS", 2000);
  for (uint64_t seed = first; seed < first + count; ++seed) {
    INFO("replay with EDL_SIM_SEED=", seed, " EDL_SIM_SEEDS=1 build/tests/test_sim");
    const std::string broken = violated_guarantee(seed);
    REQUIRE_MESSAGE(broken.empty(), broken);
  }
}

}  // namespace edl::sim
