// `checkpoint.mirror` with a folder. The tests of tests/ecosystem/test_s3.py use S3.
#include <csignal>
#include <filesystem>

#include "tests/e2e/clicks.h"
#include "tests/e2e/live_job.h"

namespace edl::test {
namespace {

const std::string with_mirror = " --set checkpoint.mirror=copy --set checkpoint.every_steps=4 ";

std::vector<int64_t> versions_at(Workspace& edl, const std::string& path) {
  const Json listing = edl.result("checkpoint list " + path);
  std::vector<int64_t> versions;
  versions.reserve(listing.at("checkpoints").size());
  for (const Json& checkpoint : listing.at("checkpoints")) {
    versions.push_back(checkpoint.at("model_version"));
  }
  return versions;
}

void damage_mirrored_model(ClicksWorkspace& w, int64_t version) {
  for (const std::string& name : w.list("copy/files")) {
    if (name.starts_with(std::to_string(version) + '-') && name.ends_with("model.safetensors")) {
      w.flip_last_bit("copy/files/" + name);
    }
  }
}

/// Points the link `copy` at another place in one step, as a disk that comes and goes.
void mount_at_copy(const Workspace& w, const std::string& target) {
  std::filesystem::create_symlink(target, w.path("copy.new"));
  std::filesystem::rename(w.path("copy.new"), w.path("copy"));
}

TEST_CASE("a finished run's mirror has its checkpoints, and every command takes it") {
  ClicksWorkspace w;
  const Json trained = w.train("run", with_mirror + "--set train.epochs=2");

  CHECK(trained["mirror"]["model_version"] == 20);
  CHECK(versions_at(w, "copy") == versions_at(w, "run"));
  CHECK(w.result("checkpoint verify copy")["status"] == "ok");
  CHECK(w.result("checkpoint diff copy/version-20 run")["identical"] == true);
  CHECK(w.result("evaluate --checkpoint copy")["metrics"] == trained["metrics"]);
  CHECK(w.result("export copy --output m.safetensors")["weights_digest"] ==
        trained["weights_digest"]);
  CHECK(w.train("a", "--init-from copy")["weights_digest"] ==
        w.train("b", "--init-from run")["weights_digest"]);
  CHECK(contains(w.mistake("predict --checkpoint copy --data test.csv --output copy/mirror.json"),
                 "inside a mirror"));
}

TEST_CASE("a run that is lost resumes from its mirror, past a damaged checkpoint") {
  ClicksWorkspace w;
  const std::string longer = "--set train.epochs=2 ";
  const Json whole = w.train("whole", longer);
  w.train("lost", with_mirror + "--set checkpoint.keep=0");
  std::filesystem::remove_all(w.path("lost"));
  damage_mirrored_model(w, 10);

  const Finished resumed = w.run("train job.toml --resume --json " + with_mirror + longer +
                                 "--set checkpoint.every_steps=2");

  CHECK(contains(resumed.err, "passed over the mirror's checkpoint of version 10"));
  CHECK(resumed.json()["start_version"] == 8);
  CHECK(resumed.json()["weights_digest"] == whole["weights_digest"]);
  CHECK(w.exists("copy/version-10"));
  CHECK(w.result("checkpoint verify copy")["status"] == "ok");
}

TEST_CASE("a run's folder that is behind its mirror goes on from the mirror") {
  ClicksWorkspace w;
  w.train("first", with_mirror);
  w.train("second", with_mirror + "--resume --set train.epochs=2");

  CHECK(w.train("first", "--resume --set train.epochs=3")["start_version"] == 20);
}

TEST_CASE("a run whose only checkpoint has a damaged table gets it back from the mirror") {
  ClicksWorkspace w;
  w.train("run", "--set checkpoint.mirror=copy");
  const std::string folder = "run/checkpoints/version-10/";
  w.flip_last_bit(folder + w.list(folder).back());

  CHECK(w.train("run", with_mirror + "--resume --set train.epochs=2")["start_version"] == 10);
  CHECK(w.exists("run/checkpoints/damaged-10"));
}

TEST_CASE("a mirror with no whole checkpoint is not resumed, and stays as it is") {
  ClicksWorkspace w;
  w.train("lost", "--set checkpoint.mirror=copy");
  damage_mirrored_model(w, 10);

  CHECK(contains(w.mistake("train job.toml --resume" + with_mirror), "no whole checkpoint"));
  CHECK(w.exists("copy/version-10/manifest.json"));
}

TEST_CASE("the mirror of another run or job, and a folder of other files, are refused") {
  ClicksWorkspace w;
  w.train("first", with_mirror);
  w.train("plain");
  const std::string owner = w.read("copy/mirror.json");
  const auto refusal = [&](const std::string& options) {
    return w.mistake("train job.toml" + with_mirror + options);
  };

  CHECK(contains(refusal(""), "already holds a run"));
  CHECK(contains(refusal("--resume --run-dir plain"), "holds another run"));
  CHECK(contains(refusal("--resume --set name=other"), "belongs to the job `job`"));
  CHECK(contains(refusal("--resume --set seed=1"), "`seed` is 1"));
  CHECK(contains(refusal("--set checkpoint.mirror=."), "files that are not a mirror's"));
  CHECK(contains(refusal("--set checkpoint.mirror=first/checkpoints"), "belongs to the run"));
  CHECK(contains(refusal("--set checkpoint.mirror=new --run-dir new/files"), "holds the run's"));
  CHECK(contains(refusal("--set checkpoint.mirror=new/copy --run-dir new"), "inside the run's"));
  CHECK_FALSE(w.exists("new"));
  CHECK(contains(refusal("--set checkpoint.mirror=gs://bucket/copy"), "takes no URL but"));
  CHECK(w.read("copy/mirror.json") == owner);
  CHECK_FALSE(w.exists("runs"));
}

TEST_CASE("a run that fails before its first checkpoint leaves the mirror free") {
  ClicksWorkspace w;
  const Finished failed = w.run(
      "train job.toml --set checkpoint.mirror=copy --set optimizer.learning_rate=1e6 "
      "--set checkpoint.every_steps=1000 --set train.epochs=20 --set 'data.validation=[]'");
  REQUIRE(contains(failed.err, "diverged"));

  CHECK(w.train("next", with_mirror)["mirror"]["model_version"] == 10);
}

TEST_CASE("training outlasts an outage of the mirror, whose end then gets the newest checkpoint") {
  FaultInjectionWorkspace w(small_job);
  w.write("not a folder", "");
  LiveJob job(w, "run", with_mirror);
  job.command().run_until([&] { return w.exists("copy/version-4/manifest.json"); });
  job.command().signal(SIGSTOP);
  std::filesystem::rename(w.path("copy"), w.path("disk"));
  mount_at_copy(w, "not a folder");
  job.command().signal(SIGCONT);

  job.command().run_until([&] { return contains(job.command().err(), "cannot upload"); });
  job.train_on(20);
  mount_at_copy(w, "disk");
  job.command().run_until([&] { return contains(job.command().err(), "works again"); });
  const Json result = job.stop();

  CHECK(result["mirror"]["skipped"] > 0);
  CHECK(w.result("checkpoint inspect copy")["weights_digest"] == result["weights_digest"]);
  CHECK(w.result("checkpoint verify copy")["status"] == "ok");
}

TEST_CASE("a run that ends while its mirror is out fails, and a resume uploads what is missing") {
  FaultInjectionWorkspace w(small_job);
  w.write("not a folder", "");
  LiveJob job(w, "run", "--set checkpoint.mirror=copy --set checkpoint.every_steps=1000000");
  std::filesystem::rename(w.path("copy"), w.path("disk"));
  mount_at_copy(w, "not a folder");

  w.run("stop run");
  const Finished ended = job.command().wait();

  CHECK(ended.status == 1);
  CHECK(ended.json()["error"]["code"] == "mirror_failed");
  mount_at_copy(w, "disk");
  const Json version = ended.json()["model_version"];
  w.result("train job.toml --run-dir run --resume --set train.max_steps=" + version.dump());
  CHECK(w.result("checkpoint inspect copy")["weights_digest"] == ended.json()["weights_digest"]);
}

}  // namespace
}  // namespace edl::test
