// The shares of missing and unseen values that evaluate, predict and a warm start report.
#include <filesystem>

#include <fmt/core.h>

#include "core/base/random.h"
#include "tests/e2e/harness.h"

namespace edl::test {
namespace {

/// Orders from 40 users in 3 countries. Each has a new `session`, and every tenth lacks a price.
struct Orders {
  int first = 0;
  int count = 400;
  int respelt_from = 1'000'000;  // From this row on, the country is in capitals.
  std::string user_prefix = "u";
  std::string price;  // Stands for every price, unless empty.

  [[nodiscard]] std::string csv() const {
    const std::vector<std::string> countries = {"de", "fr", "it", "DE", "FR", "IT"};
    std::string text = "country,price,session,user,label,shop\n";
    for (int row = 0; row < count; ++row) {
      const int order = first + row;
      const std::string usual_price = row % 10 == 9 ? "" : std::to_string(order % 7);
      text +=
          fmt::format("{},{},s{},{}{},{},a\n", countries[(row % 3) + (row >= respelt_from ? 3 : 0)],
                      price.empty() ? usual_price : price, order, user_prefix,
                      RandomKey(1).bits(order) % 40, order % 2);
    }
    return text;
  }
};

class OrdersRun : public Workspace {
 public:
  OrdersRun() {
    write("train.csv", Orders().csv());
    write("job.toml",
          "[model]\ndef = 'mlp'\n[data]\ntrain = 'train.csv'\nlabel = 'label'\n"
          "ids = ['user', 'session']\nnumeric = 'price'\nignore = 'shop'\n[train]\nepochs = 1\n");
    result("train job.toml");
  }

  Finished on(const Orders& orders, const std::string& command) {
    write("new.csv", orders.csv());
    return run(command + " job.toml --data new.csv --json");
  }
};

Json column_named(const Json& result, const std::string& name) {
  for (const Json& column : result.at("columns")) {
    if (column.at("name") == name) return column;
  }
  FAIL("no column ", name);
  return {};
}

}  // namespace

TEST_CASE("evaluate and predict give each column's shares beside those of training") {
  OrdersRun w;
  for (const std::string command : {"evaluate", "predict --output out.csv --set data.key=shop"}) {
    const Json result = w.on({.first = 400, .count = 200, .respelt_from = 150}, command).json();
    CHECK(column_named(result, "country") == Json{{"name", "country"},
                                                  {"missing", 0},
                                                  {"unseen", 0.25},
                                                  {"training_missing", 0},
                                                  {"training_unseen", 0}});
    CHECK(column_named(result, "price").at("missing") == 0.1);
    CHECK(column_named(result, "price").at("training_missing") == 0.1);
    CHECK(column_named(result, "user").at("unseen") == 0);
    CHECK(column_named(result, "session").at("unseen") == 1);
    CHECK(column_named(result, "session").at("training_unseen") == 1);
  }
}

TEST_CASE("a jump in unseen or missing values gets a warning with an example") {
  OrdersRun w;
  for (const std::string command : {"evaluate", "predict --output out.csv"}) {
    const Finished finished =
        w.on({.count = 100, .respelt_from = 40, .user_prefix = "user-", .price = "n/a"}, command);
    CHECK(finished.status == 0);
    CHECK(contains(
        finished.err,
        "60% of the values of `country` are unseen, against 0% in training: record 41 has `FR`"));
    CHECK(contains(
        finished.err,
        "100% of the values of `user` are unseen, against 0% in training: record 1 has `user-"));
    CHECK(contains(
        finished.err,
        "100% of the values of `price` are missing, against 10% in training: record 1 has `n/a`"));
  }
}

TEST_CASE("neither ids that are new by nature nor a few odd records get a warning") {
  OrdersRun w;
  for (const Orders& orders : {Orders{.first = 400}, Orders{.count = 5, .respelt_from = 3},
                               Orders{.count = 1, .respelt_from = 0, .price = "n/a"}}) {
    const Finished finished = w.on(orders, "evaluate");
    CHECK(finished.status == 0);
    CHECK_FALSE(contains(finished.err, "warning"));
  }
}

TEST_CASE("ids that a short training never reached get no warning") {
  OrdersRun w;
  w.result("train job.toml --set train.max_steps=1 --set train.minibatch_size=4");

  const Finished finished = w.on({}, "evaluate");
  CHECK(column_named(finished.json(), "user").at("unseen") > 0.5);
  CHECK_FALSE(contains(finished.err, "warning"));
}

TEST_CASE("--require bounds the largest share of any column") {
  OrdersRun w;
  const Orders orders{.count = 200, .respelt_from = 150};

  CHECK(w.on(orders, "evaluate --require 'unseen==0.25' --require 'missing==0.1'").status == 0);
  const Finished unmet = w.on(orders, "evaluate --require 'unseen<0.2'");
  CHECK(unmet.status == 3);
  CHECK(contains(unmet.err, "unseen is 0.25"));

  CHECK(w.on(orders, "predict --output out.csv --require 'missing<0.05'").status == 3);
  CHECK_FALSE(w.exists("out.csv"));
  CHECK(w.on(orders, "predict --output out.csv --require 'missing<0.2'").status == 0);
  CHECK(w.exists("out.csv"));
}

TEST_CASE("the shares cover only the records that are scored") {
  OrdersRun w;
  const Json result =
      w.on({.respelt_from = 48}, "evaluate --set evaluation.max_minibatches=1").json();
  CHECK(column_named(result, "country").at("unseen") == 0.25);
}

TEST_CASE("a warm start warns of a jump, and its own data is what its run is compared with") {
  OrdersRun w;
  const Orders later{.user_prefix = "user-", .price = "n/a"};
  w.write("train.csv", later.csv());

  const Finished warm = w.run("train job.toml --init-from runs/job/001");
  CHECK(warm.status == 0);
  CHECK(contains(warm.err, "of `user` are unseen"));
  CHECK(contains(warm.err, "of `price` are missing"));

  const Finished scored = w.on(later, "evaluate");
  CHECK(column_named(scored.json(), "price").at("training_missing") == 1);
  CHECK_FALSE(contains(scored.err, "warning"));
}

TEST_CASE("a checkpoint with no training shares reports null, and still warns of a plain jump") {
  Workspace w;
  using Options = std::filesystem::copy_options;
  std::filesystem::copy(checkout_path("tests/e2e/released/columns"), w.path(),
                        Options::recursive | Options::copy_symlinks);
  const Finished usual = w.run("evaluate job.toml --data new.csv --json");
  CHECK(column_named(usual.json(), "plan").at("training_unseen").is_null());
  CHECK(column_named(usual.json(), "age").at("training_missing").is_null());
  CHECK_FALSE(contains(usual.err, "warning"));

  std::string changed = lines_of(w.read("new.csv"))[0] + '\n';
  for (int row = 0; row < 30; ++row)
    changed += "n0,68,,gold,Pune,Oslo,x7,310,new,2024-03-12,2,no\n";
  w.write("changed.csv", changed);
  const std::string err = w.run("evaluate job.toml --data changed.csv").err;
  CHECK(contains(err, "100% of the values of `plan` are unseen: record 1 has `gold`"));
  CHECK(contains(err, "100% of the values of `user` are unseen: record 1 has `x7`"));
  CHECK(contains(err, "100% of the values of `spend` are missing: record 1 has no value"));
}

}  // namespace edl::test
