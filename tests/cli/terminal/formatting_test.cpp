#include "cli/terminal/formatting.h"

#include <doctest/doctest.h>

#include "cli/terminal/progress_display.h"

namespace edl {

TEST_CASE("a word is quoted only where a shell would change it") {
  CHECK(shell_word("runs/a-1/job.toml") == "runs/a-1/job.toml");
  CHECK(shell_word("my $(run)'s") == R"('my $(run)'\''s')");
  CHECK(shell_word("") == "''");
}

TEST_CASE("columns line up by characters, not bytes") {
  CHECK(aligned({{"größe", "1"}, {"ab", "2"}}) == "größe  1\nab     2\n");
}

TEST_CASE("durations take the unit that suits them") {
  CHECK(duration_text(0.42) == "0.4 s");
  CHECK(duration_text(59.6) == "1 min 00 s");
  CHECK(duration_text(7500) == "2 h 05 min");
}

TEST_CASE("the time left follows the recent pace, and starts over after a rollback") {
  TimeLeftEstimator pace;
  CHECK_FALSE(pace.seconds_left(0, 100, 1000).has_value());
  CHECK(pace.seconds_left(30, 130, 1000) == 870);
  CHECK(pace.seconds_left(60, 430, 1000).value_or(0) == doctest::Approx(57));
  CHECK_FALSE(pace.seconds_left(61, 400, 1000).has_value());
}

}  // namespace edl
