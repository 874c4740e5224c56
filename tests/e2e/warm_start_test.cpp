// Daily runs that start from the day before, on data whose categories and columns change.
#include <map>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "core/base/random.h"
#include "tests/e2e/harness.h"

namespace edl::test {
namespace {

constexpr const char* no_real_step =
    " --set train.max_steps=1 --set optimizer.learning_rate=1e-30 ";

/// `columns` picks among u (user), p (price), b (bonus) and c (city). The label follows mostly from
/// the last two. Day N has the users 10 N to 10 N + 19.
std::string day_csv(int day, std::string_view columns, int records = 400) {
  const RandomKey key(day);
  const std::map<char, std::string> titles = {
      {'u', "user"}, {'p', "price"}, {'b', "bonus"}, {'c', "city"}};
  std::string text;
  for (const char column : columns) text += titles.at(column) + ',';
  text += "bought\n";
  for (int record = 0; record < records; ++record) {
    const int user = (10 * day) + (record % 20);
    const auto price = static_cast<int>(key.with("price").below(record, 100));
    const auto bonus = static_cast<int>(key.with("bonus").below(record, 100));
    const auto city = static_cast<int>(key.with("city").below(record, 4));
    const std::map<char, std::string> cells = {{'u', fmt::format("user{}", user)},
                                               {'p', fmt::format("{}.5", price)},
                                               {'b', fmt::format("{}.5", bonus)},
                                               {'c', fmt::format("city{}", city)}};
    for (const char column : columns) text += cells.at(column) + ',';
    text += bonus + (30 * city) + (10 * (user % 2)) - (price / 4) > 88 ? "yes\n" : "no\n";
  }
  return text;
}

struct DailyWorkspace : Workspace {
  explicit DailyWorkspace(const std::string& model) {
    write("test.csv", day_csv(0, "upbc", 200));
    write("job.toml", fmt::format(R"(
model = {{ def = "{}" }}
data = {{ validation = "test.csv", label = "bought" }}
train = {{ minibatch_size = 20, epochs = 1 }}
cluster = {{ workers = 1, threads = 1 }}
)",
                                  model));
  }

  Json train(const std::string& name, const std::string& csv, const std::string& options = "") {
    write(name + ".csv", csv);
    return result(
        fmt::format("train job.toml --run-dir {0} --set data.train={0}.csv {1}", name, options));
  }
};

double validation_loss(const Json& result) { return result.at("metrics").at("loss"); }

TEST_CASE("after ten daily warm starts the tables hold every category seen") {
  DailyWorkspace w("deepfm");
  w.train("day0", day_csv(0, "up", 40));
  for (int day = 1; day <= 10; ++day) {
    w.train(fmt::format("day{}", day), day_csv(day, "up", 40),
            fmt::format("--init-from day{}", day - 1));
  }
  const Json tables = w.result("checkpoint inspect day10").at("tables");
  REQUIRE(tables.size() == 2);
  for (const Json& table : tables) CHECK(table.at("rows") == 120);
}

TEST_CASE("new columns and categories change no prediction at first, and then help") {
  for (const std::string model : {"linear", "deepfm", "dcn", "tabular", "mmoe"}) {
    CAPTURE(model);
    DailyWorkspace w(model);
    // `linear` trains with Adagrad, whose steps are far shorter than Adam's at the same rate.
    const std::string fast = fmt::format(" --set train.epochs=4 --set optimizer.learning_rate={} ",
                                         model == "linear" ? 0.3 : 0.03);
    const double before = validation_loss(w.train("old", day_csv(0, "up"), fast));
    const Json still =
        w.train("still", day_csv(1, "bucp"), std::string("--init-from old") + no_real_step);
    CHECK(validation_loss(still) == doctest::Approx(before).epsilon(1e-5));

    const std::string warm = "--init-from old --set model.init_optimizer=true" + fast;
    const Json wider = w.train("wider", day_csv(1, "bucp"), warm);
    CHECK(validation_loss(wider) < before / 2);
    if (model != "deepfm") continue;
    w.train("resumed", day_csv(1, "bucp"), warm + "--servers 3 --set train.max_steps=5");
    CHECK(w.result("train job.toml --run-dir resumed --set data.train=resumed.csv --resume " + warm)
              .at("weights_digest") == wider.at("weights_digest"));
  }
}

TEST_CASE("a model's first column of numbers or of categories is added like any other") {
  for (const std::string columns : {"u", "p"}) {
    CAPTURE(columns);
    DailyWorkspace w("tabular");
    const double before = validation_loss(w.train("old", day_csv(0, columns)));
    const Json still =
        w.train("still", day_csv(0, "upbc"), std::string("--init-from old") + no_real_step);
    CHECK(validation_loss(still) == doctest::Approx(before).epsilon(1e-5));
  }
}

TEST_CASE("a dropped column counts as missing, and the other columns keep their weights") {
  DailyWorkspace w("mlp");
  w.train("old", day_csv(0, "upbc"), "--set train.epochs=3");
  const std::string warm = std::string("--init-from old") + no_real_step;
  w.write("absent.csv", day_csv(0, "upb"));
  const Finished absent =
      w.run("train job.toml --run-dir absent --set data.train=absent.csv " + warm);
  CHECK(absent.err.find("the data has no column `city`") != std::string::npos);
  w.train("ignored", day_csv(0, "upbc"), warm + R"(--set 'data.ignore=["city"]')");
  w.train("later", day_csv(0, "upbc"), std::string("--init-from ignored") + no_real_step);

  w.write("blank.csv", "user,price,bonus,city,bought\nuser3,10.5,70.5,,yes\nuser4,80.5,5.5,,no\n");
  w.write("narrow.csv", "user,price,bonus,bought\nuser3,10.5,70.5,yes\nuser4,80.5,5.5,no\n");
  const double expected = validation_loss(w.result("evaluate --checkpoint old --data blank.csv"));
  for (const std::string run : {"absent", "ignored", "later"}) {
    CAPTURE(run);
    CHECK(validation_loss(w.result("evaluate --data narrow.csv --checkpoint " + run)) ==
          doctest::Approx(expected).epsilon(1e-5));
  }
}

/// The run's tables as JSON text, which has the name of each column with a table.
std::string tables_of(Workspace& w, const std::string& run) {
  return w.result("checkpoint inspect " + run).at("tables").dump();
}

TEST_CASE("a new column that one run ignores stays ignored in the next") {
  DailyWorkspace w("deepfm");
  w.train("old", day_csv(0, "up", 40));
  w.train("ignored", day_csv(1, "upc", 40), R"(--init-from old --set 'data.ignore=["city"]')");
  w.train("later", day_csv(2, "upc", 40), "--init-from ignored");
  CHECK(tables_of(w, "later").find("city") == std::string::npos);
}

TEST_CASE("a new column is added once all training and validation files have it") {
  DailyWorkspace w("deepfm");
  w.train("old", day_csv(0, "up", 40));
  w.write("wide.csv", day_csv(1, "upc", 40));
  const Finished window = w.run(
      R"(train job.toml --run-dir window --init-from old --set 'data.train=["old.csv", "wide.csv"]')");
  CHECK_MESSAGE(window.err.find("the new column `city` is left out") != std::string::npos,
                window.err);
  w.write("narrow.csv", day_csv(0, "upb", 40));
  w.train("validated", day_csv(1, "upbc", 40),
          "--init-from window --set data.validation=narrow.csv");
  CHECK(tables_of(w, "validated").find("city") == std::string::npos);
  w.train("whole", day_csv(2, "upbc", 40), "--init-from validated");
  CHECK(tables_of(w, "whole").find("city") != std::string::npos);
}

TEST_CASE("a day with one class can add a column") {
  DailyWorkspace w("deepfm");
  w.train("old", day_csv(0, "up", 40));
  for (const std::string label : {"yes", "no"}) {
    std::string csv = "user,price,city,bought\n";
    for (const std::string& line : lines_of(day_csv(1, "upc", 100))) {
      if (line.ends_with(label)) csv += line + '\n';
    }
    w.train(label, csv, "--init-from old");
    CHECK(tables_of(w, label).find("city") != std::string::npos);
  }
}

TEST_CASE("`auto` ignores a new column that is a copy of the label") {
  DailyWorkspace w("auto");
  w.train("old", day_csv(0, "up", 40));
  std::string csv = "user,price,city,bought,outcome\n";
  for (const std::string& line : lines_of(day_csv(1, "upc", 100))) {
    if (!line.ends_with("bought")) csv += line + (line.ends_with("yes") ? ",sold\n" : ",kept\n");
  }
  w.train("new", csv, "--init-from old --set 'data.validation=[]'");
  const std::string tables = tables_of(w, "new");
  CHECK(tables.find("city") != std::string::npos);
  CHECK(tables.find("outcome") == std::string::npos);
}

TEST_CASE("a file without a header that has lost a column is refused") {
  DailyWorkspace w("linear");
  const auto without_header = [](const std::string& csv) { return csv.substr(csv.find('\n') + 1); };
  const std::string options = " --set 'data.validation=[]' --set data.header=false ";
  w.train("old", without_header(day_csv(0, "upb", 40)), options + "--set data.label=3");
  w.write("new.csv", without_header(day_csv(0, "ub", 40)));
  const std::string error = w.mistake(
      "train job.toml --init-from old --set data.train=new.csv --set data.label=2" + options);
  CHECK_MESSAGE(error.find("takes `2` as an input") != std::string::npos, error);
}

TEST_CASE("a warm start says that din cannot gain a history") {
  DailyWorkspace w("din");
  const std::string options = " --set 'data.validation=[]' ";
  w.train("old", "item,items,bought\na,a|b,yes\nb,a|c,no\n",
          options + "--set model.params.target=item --set model.params.history=items");
  w.write("new.csv", "item,items,shop,shops,bought\na,a|b,x,x|y,yes\nb,a|c,y,y|x,no\n");
  const std::string error = w.mistake(
      R"(train job.toml --init-from old --set data.train=new.csv )"
      R"(--set 'model.params.target=["item", "shop"]' --set 'model.params.history=["items", "shops"]')" +
      options);
  CHECK_MESSAGE(error.find("cannot add a column that the model names") != std::string::npos, error);
}

TEST_CASE("a tower takes in a column that its list gains") {
  Workspace w;
  w.write("day.csv", day_csv(0, "upbc"));
  w.write("job.toml", R"(
model = { def = "two_tower", params = { query = ["user"], item = ["city"] } }
data = { train = "day.csv", validation = "day.csv" }
train = { minibatch_size = 20, epochs = 1 }
cluster = { workers = 1, threads = 1 }
)");
  const double before = validation_loss(w.result("train job.toml --run-dir old"));
  const Finished wider = w.run(
      R"(train job.toml --json --init-from old --set 'model.params.query=["user", "price"]')" +
      std::string(no_real_step));
  CHECK_MESSAGE(wider.err.find("added, with no effect at first: price") != std::string::npos,
                wider.err);
  CHECK(validation_loss(wider.json()) == doctest::Approx(before).epsilon(1e-5));
}

TEST_CASE("a change of columns is refused at a layer that mixes them in an unknown way") {
  DailyWorkspace w("own");
  w.write("own.toml", R"(layer = [
  { name = "head", type = "slice", input = "numeric", start = 0, end = 1 },
  { type = "dense", units = "$outputs" },
])");
  w.train("old", day_csv(0, "p"), "--set model.zoo=own.toml");
  w.write("new.csv", day_csv(0, "pb"));
  const std::string error =
      w.mistake("train job.toml --set model.zoo=own.toml --set data.train=new.csv --init-from old");
  CHECK(error.find("cannot follow them through layer `head`") != std::string::npos);
}

}  // namespace
}  // namespace edl::test
