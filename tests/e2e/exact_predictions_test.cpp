// Predictions keep the precision of large labels, and the spelling of their keys.
#include <cmath>

#include <fmt/core.h>

#include "tests/e2e/harness.h"

namespace edl::test {

TEST_CASE(
    "labels near 1.7e9 are predicted to within a unit, and the RMSE is the predictions' own") {
  constexpr int records = 400;
  const auto label = [](int row) { return 1'700'000'000 + (row % 40) + (row % 3 == 0 ? 0.5 : 0); };
  std::string text = "x,y\n";
  for (int row = 0; row < records; ++row)
    text += fmt::format("{}.5,{:.1f}\n", row % 40, label(row));
  Workspace w;
  w.write("train.csv", text);
  w.write("job.toml",
          "[model]\ndef = 'linear'\n[data]\ntrain = 'train.csv'\nlabel = 'y'\ntask = 'regression'\n"
          "[train]\nepochs = 40\n[optimizer]\nname = 'sgd'\nlearning_rate = 0.1\n");
  w.result("train job.toml");

  const std::vector<std::string> rows = lines_of(w.run("predict job.toml --data train.csv").out);
  REQUIRE(rows.size() == records + 1);
  double squares = 0;
  for (int row = 0; row < records; ++row)
    squares += std::pow(std::stod(rows[row + 1]) - label(row), 2);
  const double rmse = w.result("evaluate job.toml --data train.csv").at("metrics").at("rmse");
  CHECK(rmse > 0.2);
  CHECK(rmse < 0.3);
  CHECK(rmse == doctest::Approx(std::sqrt(squares / records)));
}

TEST_CASE("an inferred row id is the key of predictions, where the new data has it") {
  std::string text = "id,x,label\n";
  for (int row = 0; row < 200; ++row)
    text += fmt::format("row-{},{}.5,{}\n", row, row % 7, row % 2);
  Workspace w;
  w.write("train.csv", text);
  w.write(
      "job.toml",
      "[model]\ndef = 'mlp'\n[data]\ntrain = 'train.csv'\nlabel = 'label'\n[train]\nepochs = 1\n");
  w.result("train job.toml");
  w.write("with.csv", "x,id\n1.5,007\n");
  w.write("without.csv", "x,other\n1.5,a\n");
  w.write("without.jsonl", "{\"x\": 1.5}\n");

  CHECK(
      w.run("predict job.toml --data with.csv").out.starts_with("id,prediction,probability\n007,"));
  CHECK(w.run("predict job.toml --data with.csv --columns Id=key").out == "Id\n007\n");
  for (const std::string file : {"without.csv", "without.jsonl"}) {
    CHECK(w.run("predict job.toml --data " + file).out.starts_with("prediction,probability\n"));
    CHECK(contains(w.mistake("predict job.toml --columns id --data " + file),
                   "`--columns` names `id`"));
  }
  CHECK(
      w.run("predict job.toml --data without.csv --set data.key=other").out.starts_with("other,"));
}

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
