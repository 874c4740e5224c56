#include "transport/launch/time_limit.h"

#include <cmath>

#include <doctest/doctest.h>

namespace edl {

TEST_CASE("the stop comes a minute before the limit, though no later question is answered") {
  TimeLimit limit;
  limit.take_answer(Instant(0), Seconds(3600));
  limit.take_answer(Instant(3500), std::nullopt);
  CHECK_FALSE(limit.is_near(Instant(3539)));
  CHECK(limit.is_near(Instant(3540)));
}

TEST_CASE("a short allocation keeps a fifth of its time for the stop") {
  TimeLimit limit;
  limit.take_answer(Instant(0), Seconds(50));
  limit.take_answer(Instant(30), Seconds(20));
  CHECK_FALSE(limit.is_near(Instant(39)));
  CHECK(limit.is_near(Instant(40)));
}

TEST_CASE("the limit is asked for again before the stop, which follows a limit that was raised") {
  TimeLimit limit;
  limit.take_answer(Instant(0), Seconds(400));
  CHECK_FALSE(limit.should_ask(Instant(100)));
  REQUIRE(limit.should_ask(Instant(300)));
  limit.take_answer(Instant(300), Seconds(1000));
  CHECK_FALSE(limit.is_near(Instant(1239)));
  CHECK(limit.is_near(Instant(1240)));
}

TEST_CASE("a job that was suspended past its stop asks again first, but does not wait for long") {
  TimeLimit limit;
  limit.tick(Instant(0));
  limit.take_answer(Instant(0), Seconds(400));
  limit.tick(Instant(1000));
  CHECK(limit.should_ask(Instant(1000)));
  CHECK_FALSE(limit.is_near(Instant(1000)));
  limit.tick(Instant(1003));
  CHECK(limit.is_near(Instant(1003)));
}

TEST_CASE("neither failures nor an answer of no limit end the questions") {
  TimeLimit limit;
  for (int failure = 0; failure < 20; ++failure) {
    const Instant now(30 * failure);
    REQUIRE(limit.should_ask(now));
    limit.take_answer(now, std::nullopt);
    CHECK_FALSE(limit.should_ask(now));
  }
  limit.take_answer(Instant(600), Seconds(HUGE_VAL));
  CHECK_FALSE(limit.is_near(Instant(1e9)));
  CHECK(limit.should_ask(Instant(900)));
}

}  // namespace edl
