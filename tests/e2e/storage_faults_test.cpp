// Kills, full disks and damaged files, with real processes on real disks.
#include <algorithm>
#include <csignal>
#include <filesystem>

#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>

#include "tests/e2e/clicks.h"

namespace edl::test {
namespace {

bool has_staging_folder(const Workspace& w, const std::string& run) {
  return std::ranges::any_of(w.list(run + "/checkpoints"),
                             [](const std::string& name) { return name.starts_with("staging-"); });
}

/// A disk of 4 MiB that only this process and its children see.
class SmallDisk {
 public:
  explicit SmallDisk(std::string folder) : folder_(std::move(folder)) {
    std::filesystem::create_directory(folder_);
    mounted_ = ::unshare(CLONE_NEWNS) == 0 &&
               ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
               ::mount("tmpfs", folder_.c_str(), "tmpfs", 0, "size=4m") == 0;
  }
  ~SmallDisk() {
    if (mounted_) ::umount2(folder_.c_str(), MNT_DETACH);
  }
  SmallDisk(const SmallDisk&) = delete;
  SmallDisk& operator=(const SmallDisk&) = delete;

  [[nodiscard]] bool mounted() const { return mounted_; }
  [[nodiscard]] size_t free_bytes() const { return std::filesystem::space(folder_).available; }

 private:
  std::string folder_;
  bool mounted_ = false;
};

TEST_CASE("a resume passes over a damaged checkpoint with a warning, and ends as if undisturbed") {
  ClicksWorkspace w;
  const std::string options = "--servers 2 --set checkpoint.every_steps=4 --set train.epochs=";
  const Json digest = w.train("undisturbed", options + "2").at("weights_digest");
  w.train("run", options + "1");
  std::string file = "run/checkpoints/version-10/";
  SUBCASE("a flipped bit") { w.flip_last_bit(file += "model.safetensors"); }
  SUBCASE("a missing shard") { std::filesystem::remove(w.path(file = w.part_of(file, 1))); }
  SUBCASE("a flipped bit in a table") { w.flip_last_bit(file = w.part_of(file, 1)); }
  SUBCASE("a cut manifest") { w.write(file += "manifest.json", "{\n"); }

  const Finished evaluated = w.run("evaluate job.toml --checkpoint run --json");
  CHECK(evaluated.json().at("model_version") == 8);
  CHECK(contains(evaluated.err, file));

  const Finished resumed = w.run("train job.toml --run-dir run --resume --json " + options + "2");
  INFO(resumed.err);
  CHECK(contains(resumed.err, "warning: passed over the checkpoint of version 10"));
  CHECK(contains(resumed.err, file));
  CHECK(resumed.json().at("start_version") == 8);
  CHECK(resumed.json().at("weights_digest") == digest);
  CHECK(w.run("checkpoint verify run").status == 0);
}

TEST_CASE("a kill during a save leaves whole checkpoints, and the resume ends as if undisturbed") {
  ClicksWorkspace w;
  const std::string endless = "--servers 2 --set train.epochs=100000 ";
  w.train("run", endless + "--set train.max_steps=1");
  // A save may end between the check and the kill, and then another attempt is needed.
  while (!has_staging_folder(w, "run")) {
    Running training = w.start("train job.toml --run-dir run --resume " + endless +
                               "--set checkpoint.every_steps=1 --set checkpoint.keep=1");
    training.run_until([&] { return has_staging_folder(w, "run"); });
    training.signal(SIGKILL);
    training.wait();
    wait_until([&] { return w.result("status run").at("processes").empty(); });
    CHECK(w.run("checkpoint verify run").status == 0);
  }

  const int64_t version = w.inspect("run").at("model_version");
  const std::string further = endless + fmt::format("--set train.max_steps={}", version + 3);
  CHECK(w.train("run", further + " --resume").at("weights_digest") ==
        w.train("undisturbed", further).at("weights_digest"));
  CHECK_FALSE(has_staging_folder(w, "run"));
}

TEST_CASE("a full disk fails a save and an export, and costs no earlier checkpoint") {
  ClicksWorkspace w;
  const SmallDisk disk(w.path("disk"));
  if (!disk.mounted()) {
    MESSAGE("skipped: this user may not mount a tmpfs");
    return;
  }
  const std::string options = "--set 'model.params=hidden=[256,256]' --set checkpoint.keep=1 ";
  const std::string longer = options + "--set train.epochs=2";
  w.train("disk/run", options);
  w.write("disk/ballast", std::string(disk.free_bytes() - 100'000, 'x'));

  const Finished failed = w.run("train job.toml --run-dir disk/run --resume --json " + longer);
  INFO(failed.err);
  CHECK(failed.status == 1);
  CHECK(failed.json().at("status") == "failed");
  CHECK(contains(failed.err, "No space left on device"));
  CHECK(w.events("disk/run", "checkpoint").back().at("version") == 10);
  CHECK(w.list("disk/run/checkpoints") == std::vector<std::string>{"version-10"});
  CHECK(w.run("export disk/run --last --output disk/model.safetensors").status == 1);
  CHECK(w.list("disk") == std::vector<std::string>{"ballast", "run"});

  std::filesystem::remove(w.path("disk/ballast"));
  CHECK(w.train("disk/run", longer + " --resume").at("weights_digest") ==
        w.train("undisturbed", longer).at("weights_digest"));
}

}  // namespace
}  // namespace edl::test
