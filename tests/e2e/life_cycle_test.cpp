// `min_count` and `expire_after_steps` for ids, and incremental checkpoints, as a user meets them.
#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "tests/e2e/clicks.h"

namespace edl::test {
namespace {

/// The rows, the waiting ids and the expired rows of the users' table.
std::vector<int64_t> user_counts(const Json& report) {
  for (const Json& table : report.at("tables")) {
    if (table.at("name") != "embedding.user") continue;
    return {table.at("rows"), table.at("waiting"), table.at("expired")};
  }
  return {};
}

TEST_CASE("min_count counts occurrences in records, also within one minibatch") {
  ClicksWorkspace w;
  // In file order, each minibatch has one user three times, one twice, and three users once.
  std::string text = "user,item,price,clicked\n";
  for (int record = 0; record < 80; ++record) {
    text += fmt::format("u{}{},i0,{},{}\n", record / 8, "aaabbcde"[record % 8], record % 7,
                        record % 3 == 0 ? "yes" : "no");
  }
  w.write("train.csv", text);
  const std::string options = "--set data.shuffle=false --set features.user.min_count=3 ";
  const Json digest = w.train("run", options).at("weights_digest");
  CHECK(user_counts(w.inspect("run")) == std::vector<int64_t>{10, 40, 0});
  CHECK(w.train("three", options + "--servers 3").at("weights_digest") == digest);
  w.train("async", options + "--servers 2 --set train.mode=async --set train.grads_to_wait=1");
  CHECK(user_counts(w.inspect("async")) == std::vector<int64_t>{10, 40, 0});
}

TEST_CASE("a cross admits its own ids, and not those of the columns that it reads") {
  ClicksWorkspace w;
  w.write("job.toml",
          w.read("job.toml") + "[features.pair]\ncross = ['user', 'item']\nmin_count = 2\n");
  w.train("run");
  const Json tables = w.inspect("run").at("tables");
  CHECK(std::ranges::count_if(tables, [](const Json& table) { return table.at("waiting") > 0; }) ==
        2);
  for (const Json& table : tables) {
    CHECK((table.at("waiting") > 0) == table.at("name").get<std::string>().ends_with(".pair"));
  }
}

TEST_CASE("rows keep their ages and counts from one run to the next") {
  ClicksWorkspace w;
  const std::string options =
      "--set features.user.min_count=9 --set features.user.expire_after_steps=25 ";
  const auto train_day = [&](int day, int first_user) {
    w.write("train.csv", clicks_csv(320, first_user, 40));  // 10 steps, with each user 8 times.
    const std::string start = day == 1 ? "" : fmt::format("--init-from day-{}", day - 1);
    w.train(fmt::format("day-{}", day), options + start);
    return user_counts(w.inspect(fmt::format("day-{}", day)));
  };
  CHECK(train_day(1, 0) == std::vector<int64_t>{0, 40, 0});
  CHECK(train_day(2, 20) == std::vector<int64_t>{20, 40, 0});
  CHECK(train_day(3, 100) == std::vector<int64_t>{20, 80, 0});
  CHECK(train_day(4, 100) == std::vector<int64_t>{60, 20, 0});
  CHECK(train_day(5, 100) == std::vector<int64_t>{40, 0, 20});
}

TEST_CASE("status shows the rows, the waiting ids and the expired rows of a live job") {
  ClicksWorkspace w;
  w.write("train.csv", clicks_csv(3200, 0, 400));
  Running training = w.start(
      "train job.toml --run-dir run --servers 2 --set train.epochs=100000 "
      "--set features.user.min_count=2 --set features.user.expire_after_steps=8");
  training.run_until([&] {
    const Finished status = w.run("status run --json");
    if (status.status != 0 || !status.json().contains("tables")) return false;
    const std::vector<int64_t> counts = user_counts(status.json());
    return !counts.empty() && std::ranges::min(counts) > 0;
  });
  CHECK(contains(w.run("status run").out, "expired"));
}

TEST_CASE("a life cycle that no table can follow is refused by its key") {
  ClicksWorkspace w;
  const std::string check = "check job.toml --set features.user.expire_after_steps=5 ";
  CHECK(contains(w.mistake(check + "--set features.user.table=t --set features.item.table=t"),
                 "`user` and `item` share the table"));
  CHECK(contains(
      w.mistake(
          "check job.toml --set data.numeric=price --set features.price.expire_after_steps=5"),
      "`expire_after_steps` does not apply to `price`"));
  CHECK(contains(w.mistake("check job.toml --set features.user.min_count=99999999"), "at most"));
  w.write("plain.toml", "layer = [{ type = 'dense', units = '$outputs' }]");
  CHECK(contains(
      w.mistake(check + "--set model.def=plain --set model.zoo=plain.toml --set model.params= "
                        "--set features.user.hash_buckets=9 --set features.item.hash_buckets=9"),
      "needs an embedding table"));
}

TEST_CASE("a job of several epochs is told that min_count counts each of them") {
  ClicksWorkspace w;
  const std::string check = "check job.toml --set features.user.min_count=2 --set train.epochs=";
  CHECK(contains(w.run(check + "2").err, "again in each epoch"));
  CHECK_FALSE(contains(w.run(check + "1").err, "again in each epoch"));
}

TEST_CASE("a copy of one incremental checkpoint is whole without the rest of its run") {
  ClicksWorkspace w;
  w.write("train.csv", clicks_csv(1280, 0, 1280));
  const Json trained = w.train("run", "--servers 2 --set checkpoint.every_steps=2");
  const Json last = w.inspect("run --last");
  CHECK(4 * last.at("written_bytes").get<int64_t>() < last.at("bytes").get<int64_t>());
  CHECK(w.events("run", "checkpoint").back().at("written_bytes") == last.at("written_bytes"));

  std::filesystem::copy(w.path("run/checkpoints/version-40"), w.path("copy"));
  std::filesystem::remove_all(w.path("run"));
  CHECK(w.run("checkpoint verify copy").status == 0);
  w.result("export copy --output copy.safetensors");
  CHECK(w.inspect("copy.safetensors").at("weights_digest") == trained.at("weights_digest"));
}

TEST_CASE("a resume whose only checkpoint has a damaged table is refused, and keeps the record") {
  ClicksWorkspace w;
  w.train("run");
  const std::string part = w.part_of("run/checkpoints/version-10");
  w.flip_last_bit(part);
  const auto state = [&] { return w.read(part) + w.read("run/job.toml") + w.read("run/run.json"); };
  const std::string before = state();
  const std::string error = w.mistake("train job.toml --run-dir run --resume --set train.epochs=2");
  CHECK(contains(error, "has no whole checkpoint to resume from"));
  CHECK(contains(error, part));
  CHECK((state() == before));
}

}  // namespace
}  // namespace edl::test
