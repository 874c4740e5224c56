// `data.follow`, and `--resume` with added files, with real processes.
#include <csignal>
#include <filesystem>

#include <fmt/core.h>

#include "tests/e2e/clicks.h"
#include "tests/e2e/live_job.h"

namespace edl::test {
namespace {

const std::string daily_job = R"(
model.def = "deepfm"
model.params = "hidden=[4];embedding_dim=2"
data.train = "days"
data.label = "clicked"
train.minibatch_size = 8
)";
const std::string followed_job = daily_job + "data.follow = true\ndata.settle_seconds = 0.05\n";

/// Day `day` has 20 users of its own.
std::string day_csv(int day, int records = 100) { return clicks_csv(records, 20 * day, 20); }

void add_day(Workspace& edl, int day, int records = 100) {
  edl.write(fmt::format("days/day-{}.csv", day), day_csv(day, records));
}

/// A workspace with the first day.
struct FollowedWorkspace : Workspace {
  explicit FollowedWorkspace(const std::string& job) {
    write("job.toml", job);
    add_day(*this, 0);
  }
};

/// Returns the first status of the live run `run` for which `condition` holds.
Json await_status(Workspace& edl, Running& training,
                  const std::function<bool(const Json&)>& condition) {
  Json status;
  training.run_until([&] {
    const Finished asked = edl.run("status run --json");
    if (asked.status != 0) return false;
    status = asked.json();
    return status["state"] == "running" && condition(status);
  });
  return status;
}

Json await_waiting(Workspace& edl, Running& training, int segments) {
  return await_status(edl, training, [&](const Json& status) {
    return status.value("waiting", false) && status["segments"] == segments;
  });
}

Json stop_following(Workspace& edl, Running& training) {
  edl.result("stop run");
  const Finished stopped = training.wait();
  REQUIRE_MESSAGE(stopped.status == 0, stopped.err);
  return stopped.json();
}

void await_warning(Running& training, const std::string& text) {
  training.run_until([&] { return contains(training.err(), text); });
}

const std::string follow_line = "train job.toml --run-dir run --resume --json ";

}  // namespace

TEST_CASE(
    "a followed job that loses each role, and is killed whole, has the digest of its replay") {
  FaultInjectionWorkspace edl(followed_job + "checkpoint.every_seconds = 1000\n");
  add_day(edl, 0);
  int day = 0;
  // Each day's name comes before the last one's, so only the run's record has their order.
  const auto begin_a_day = [&](Running& training) {
    const int64_t version = await_waiting(edl, training, ++day)["model_version"];
    add_day(edl, 10 - day, 400);
    return await_status(edl, training,
                        [&](const Json& status) { return status["model_version"] > version; });
  };
  {
    Running training = edl.start(follow_line + "--workers 2 --servers 2");
    for (const char* role : {"worker", "server", "master"}) {
      const Json processes = begin_a_day(training)["processes"];
      const auto has_role = [&](const Json& process) { return process["role"] == role; };
      REQUIRE(::kill(std::ranges::find_if(processes, has_role)->at("pid"), SIGKILL) == 0);
    }
    const Json status = begin_a_day(training);
    CHECK(status["restarts"] == Json{{"worker", 1}, {"server", 1}, {"master", 1}});
    training.signal(SIGKILL);
    training.wait();
  }
  add_day(edl, 1);
  edl.stop_slowing_workers();
  Running resumed = edl.start(follow_line + "--workers 1 --servers 3");
  await_waiting(edl, resumed, 6);
  const Json result = stop_following(edl, resumed);
  CHECK(result["records_trained"] == 1800);

  const Json replay = edl.result("train job.toml --run-dir replay --replay run");
  CHECK(replay["status"] == "finished");
  CHECK(replay["weights_digest"] == result["weights_digest"]);
  std::vector<std::string> scored;
  for (const Json& event : edl.events("replay", "evaluation")) scored.push_back(event["file"]);
  CHECK(scored ==
        std::vector<std::string>{"day-9.csv", "day-8.csv", "day-7.csv", "day-6.csv", "day-1.csv"});

  std::filesystem::remove(edl.path("days/day-8.csv"));
  CHECK(contains(edl.mistake("train job.toml --replay run"), "`day-8.csv` is gone"));
}

TEST_CASE("a followed file is scored before it is trained on, and its new ids get rows") {
  FollowedWorkspace edl(followed_job + "data.group = 'item'\nmodel.metrics = ['gauc']\n");
  Running training = edl.start(follow_line);
  const int64_t version = await_waiting(edl, training, 1)["model_version"];
  CHECK(contains(edl.run("status run").out, "running, waiting for files"));
  add_day(edl, 1);
  const Json status = await_waiting(edl, training, 2);
  stop_following(edl, training);

  CHECK(status["last_version"].is_null());
  int64_t rows = 0;
  for (const Json& table : status["tables"]) rows = std::max<int64_t>(rows, table["rows"]);
  CHECK(rows == 40);
  const Json score = edl.events("run", "evaluation").at(0);
  CHECK(score["version"] == version);
  CHECK(score["metrics"] ==
        edl.result(fmt::format("evaluate --checkpoint run --model-version {} --data days/day-1.csv",
                               version))["metrics"]);
  CHECK(contains(edl.mistake("train job.toml --run-dir run --resume --set data.group=user"),
                 "cannot resume: `data.group`"));
}

TEST_CASE("bad and changed files do not end a followed job, and none is trained on") {
  FollowedWorkspace edl(
      "model.def = 'mlp'\ndata = {train = 'numbers', follow = true, settle_seconds = 0.05}");
  const std::string good = "x,label\n0.1,1\n0.5,0\n0.2,1\n0.7,0\n";
  edl.write("numbers/0.csv", good);
  Running training = edl.start(follow_line);
  await_waiting(edl, training, 1);

  edl.write("numbers/1.csv", "y,label\n1,1\n");
  await_warning(training, "passing over `1.csv`: this file has no column `x`");
  edl.write("numbers/2.csv", "x,label\n1e30,1\n1e30,0\n");
  await_warning(training, "passing over `2.csv`: the model's loss on it");
  edl.write("numbers/0.csv", good + "0.3,1\n");
  await_warning(training, "`0.csv` has changed");
  edl.write("numbers/1.csv", "x,label\n0.3,1\n");
  await_waiting(edl, training, 2);

  CHECK(stop_following(edl, training)["records_trained"] == 5);
  CHECK(contains(edl.mistake("train job.toml --run-dir run --resume"), "`0.csv` has changed"));
}

TEST_CASE("a followed job resumes without the files and the cache that its checkpoint covers") {
  FollowedWorkspace edl(followed_job);
  edl.result("train job.toml --run-dir run --set train.max_steps=7");
  std::filesystem::remove(edl.path("days/day-0.csv"));
  edl.set_variable("EDL_CACHE_DIR", edl.path("another-cache"));
  add_day(edl, 1);

  const Json result = edl.result("train job.toml --run-dir run --resume --set train.max_steps=14");

  CHECK(result["start_version"] == 7);
  CHECK(result["records_trained"] == 200);
}

TEST_CASE("an async job whose model is `auto` waits for its first file, and follows") {
  Workspace edl;
  edl.write("job.toml",
            "train.mode = 'async'\n[data]\ntrain = 'days'\nlabel = 'clicked'\n"
            "follow = true\nsettle_seconds = 0.05");
  edl.write("days/day-0.csv.tmp", day_csv(0));
  CHECK(contains(edl.mistake("check job.toml"), "has no whole file yet"));
  Running training = edl.start(follow_line);
  await_warning(training, "waiting for the first file");
  add_day(edl, 0);
  await_waiting(edl, training, 1);
  add_day(edl, 1, 333);
  await_waiting(edl, training, 2);
  CHECK(stop_following(edl, training)["records_trained"] == 433);
}

TEST_CASE("keys that make no sense with `data.follow` are refused by name") {
  FollowedWorkspace edl(followed_job);
  for (const std::string setting :
       {"train.epochs=2", "train.steps_per_epoch=5", "data.validation_fraction=0.1",
        "data.validation_group=user", "optimizer.schedule={name='cosine'}"}) {
    CHECK(contains(edl.mistake(fmt::format("check job.toml --set \"{}\"", setting)),
                   '`' + setting.substr(0, setting.find('=')) + '`'));
  }
  CHECK(contains(edl.mistake("check job.toml --set data.follow=false"), "`data.settle_seconds`"));
  CHECK(
      contains(edl.mistake("check job.toml --set data.train=days/day-0.csv"), "folder or a glob"));
  CHECK(contains(edl.mistake("train job.toml --set data.train=dyas"), "no folder"));
}

TEST_CASE("files that are added to a run get its epochs, wherever it had stopped") {
  FollowedWorkspace edl(daily_job + "train.epochs = 2\ndata.validation_fraction = 0.2\n");
  edl.result("train job.toml --run-dir finished");
  edl.result("train job.toml --run-dir stopped --set train.max_steps=3");
  add_day(edl, 1, 50);

  const Json result = edl.result("train job.toml --run-dir finished --resume");

  CHECK(result["records_trained"] == 2 * (80 + 50));
  CHECK(edl.events("finished", "epoch").back()["epoch"] == 4);
  edl.result("train job.toml --run-dir stopped --resume --set train.max_steps=12");
  CHECK(edl.result("train job.toml --run-dir stopped --resume")["weights_digest"] ==
        result["weights_digest"]);
  CHECK(edl.result("evaluate --checkpoint finished")["metrics"] == result["metrics"]);
  CHECK(edl.result("train job.toml --run-dir finished --resume")["records_trained"] == 260);
}

TEST_CASE("a run with added files refuses changed or missing ones, and other epochs") {
  FollowedWorkspace edl(daily_job + "train.epochs = 1\n");
  const std::string resume = "train job.toml --run-dir run --resume ";
  edl.result(resume);
  add_day(edl, 1);
  edl.result(resume);
  add_day(edl, 2);

  CHECK(contains(edl.mistake(resume + "--set train.epochs=2"), "`train.epochs` cannot change"));
  add_day(edl, 1, 99);
  CHECK(contains(edl.mistake(resume), "`day-1.csv` has changed"));
  std::filesystem::remove(edl.path("days/day-1.csv"));
  CHECK(contains(edl.mistake(resume), "it lacks `day-1.csv`"));
  add_day(edl, 1);
  add_day(edl, 0, 99);
  CHECK(contains(edl.mistake(resume), "not the data that the run was trained on"));
  add_day(edl, 0);
  CHECK(edl.result(resume)["records_trained"] == 300);
}

TEST_CASE("a run that stopped early goes on with added files, and its result has seen them") {
  FollowedWorkspace edl(daily_job +
                        "train.epochs = 200\ndata.validation = 'opposite.csv'\n"
                        "evaluation.patience = 1\n");
  edl.write("opposite.csv", clicks_csv(40, 1000, 20));
  const Json first = edl.result("train job.toml --run-dir run");
  REQUIRE(first["stopped_early"] == true);
  add_day(edl, 1);

  const Json second = edl.result("train job.toml --run-dir run --resume");

  CHECK(second["result_version"] > first["model_version"]);
}

}  // namespace edl::test
