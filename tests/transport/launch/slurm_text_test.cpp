#include "transport/launch/slurm_text.h"

#include <cmath>

#include <doctest/doctest.h>

namespace edl {

TEST_CASE("Slurm's counts of CPUs are expanded to one a node") {
  CHECK(parse_cpus_per_node("4") == std::vector<int64_t>{4});
  CHECK(parse_cpus_per_node("8(x2),4,72(x3)") == std::vector<int64_t>{8, 8, 4, 72, 72, 72});
  for (const char* text : {"", "many", "0", "-2", "2(x0)", "2,,2", "2(x99999999999)"}) {
    CHECK_MESSAGE(parse_cpus_per_node(text).empty(), text);
  }
}

TEST_CASE("Slurm's time left is read in each of its forms") {
  CHECK(parse_time_left("0:08\n") == Seconds(8));
  CHECK(parse_time_left("59:09") == Seconds(3549));
  CHECK(parse_time_left("2:00:01") == Seconds(7201));
  CHECK(parse_time_left("1-01:01:01") == Seconds(90061));
  for (const char* text : {"", "UNLIMITED", "INVALID", "NOT_SET", "1:"}) {
    CHECK_MESSAGE(!parse_time_left(text).has_value(), text);
  }
}

TEST_CASE("the time left to a job of several parts is the least of theirs") {
  CHECK(least_time_left("5:00\n3:00\nUNLIMITED\n") == Seconds(180));
  CHECK(least_time_left("UNLIMITED\n") == Seconds(HUGE_VAL));
  CHECK_FALSE(least_time_left("").has_value());
}

}  // namespace edl
