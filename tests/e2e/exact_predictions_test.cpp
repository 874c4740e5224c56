// Predictions keep the precision of large labels, and the spelling of their keys.
#include <cmath>

#include <fmt/core.h>

#include "tests/e2e/harness.h"

namespace edl::test {

TEST_CASE("a list of keys comes back as written, for skipped records too") {
  Workspace w;
  w.write("train.csv", "shop,day,x,label\n007,1.0,1,0\n008,2.0,2,1\n009,3.0,3,0\n010,4.0,4,1\n");
  w.write("new.csv", "day,x,shop\n1e03,1,007\n5.0,oops,\"a,b\"\n");
  w.write("job.toml",
          "[model]\ndef = 'linear'\n[data]\ntrain = 'train.csv'\nlabel = 'label'\n"
          "key = ['shop', 'day']\nmax_bad_records = 1\n[train]\nepochs = 1\n");
  w.result("train job.toml");

  const std::vector<std::string> rows = lines_of(w.run("predict job.toml --data new.csv").out);
  REQUIRE(rows.size() == 3);
  CHECK(rows[0] == "shop,day,prediction,probability");
  CHECK(rows[1].starts_with("007,1e03,"));
  CHECK(rows[2] == "\"a,b\",5.0,,");
  CHECK(w.run("predict job.toml --data new.csv --columns day,Store=shop").out ==
        "day,Store\n1e03,007\n5.0,\"a,b\"\n");
}

}  // namespace edl::test
