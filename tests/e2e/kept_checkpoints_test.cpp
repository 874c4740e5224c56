// Checkpoints that training must not remove: those in use, and damaged ones.
#include <csignal>
#include <filesystem>

#include <unistd.h>

#include "tests/e2e/live_job.h"
#include "tests/e2e/sample_jobs.h"

namespace edl::test {
namespace {

/// A workspace whose run, `run`, saves at every step, keeps one checkpoint, and never ends.
struct RotatingRun : SampleWorkspace {
  RotatingRun()
      : training(start("train job.toml --run-dir run --workers 1 --set data.validation= "
                       "--set checkpoint.every_steps=1 --set checkpoint.keep=1" +
                       without_end)) {
    wait_for_saves(1);
  }

  void wait_for_saves(size_t more) {
    const size_t target = events("run", "checkpoint").size() + more;
    training.run_until([&] { return events("run", "checkpoint").size() >= target; });
  }

  /// The checkpoint that a command says it uses.
  static std::string checkpoint_of(Running& reader) {
    const std::string prefix = "run/checkpoints/version-";
    reader.run_until([&] { return contains(reader.err(), prefix); });
    const std::string talk = reader.err();
    const size_t start = talk.find(prefix);
    return talk.substr(start, talk.find('\n', start) - start);
  }

  void check_kept_until_killed(Running& reader) {
    const std::string folder = checkpoint_of(reader);
    wait_for_saves(3);
    CHECK(exists(folder + "/model.safetensors"));
    reader.signal(SIGKILL);
    training.run_until([&] { return !exists(folder); });
  }

  Running training;
};

TEST_CASE("rotation spares a checkpoint while it is scored, and no longer once its reader dies") {
  RotatingRun w;
  w.set_variable("TMPDIR", w.path());
  Running reader = w.start("evaluate --checkpoint run --data synthetic:1000000000 --workers 1");
  w.check_kept_until_killed(reader);
}

TEST_CASE("rotation spares a checkpoint for a user who cannot write to the run" *
          doctest::skip(::geteuid() != 0 || !std::filesystem::exists("/usr/bin/setpriv"))) {
  namespace fs = std::filesystem;
  RotatingRun w;
  fs::permissions(w.path(), fs::perms::others_read | fs::perms::others_exec, fs::perm_options::add);
  fs::create_directory(w.path("tmp"));
  fs::permissions(w.path("tmp"), fs::perms::all);
  w.set_variable("TMPDIR", w.path("tmp"));
  // The checkout may lie where that user cannot go, so the program is handed over as a descriptor.
  Running reader = w.start_program(
      "/usr/bin/setpriv",
      fmt::format("--reuid=65534 --regid=65534 --clear-groups /dev/fd/3 evaluate --checkpoint run "
                  "--data synthetic:1000000000 --workers 1 3<'{}'",
                  program_path()));
  w.check_kept_until_killed(reader);
}

TEST_CASE("a run that loses a server before its first save reloads init_from from a live run") {
  RotatingRun w;
  LiveJob tuned(w, "tuned",
                "--init-from run --workers 1 --set data.validation= "
                "--set checkpoint.every_steps=1000000000");
  const std::string start = RotatingRun::checkpoint_of(tuned.command());
  w.wait_for_saves(3);
  REQUIRE(w.exists(start));
  REQUIRE(w.list("tuned/checkpoints").empty());

  tuned.kill("server", 0);

  CHECK(tuned.stop().at("restarts").at("server") == 1);
}

TEST_CASE("a resume with no whole checkpoint is refused, and changes nothing") {
  SampleWorkspace edl;
  const Json trained = edl.result("train colours.toml --run-dir run --set train.epochs=1");
  const std::string folder = "run/checkpoints/version-" + trained.at("model_version").dump();
  REQUIRE(std::filesystem::remove(edl.path(folder + "/optimizer.safetensors")));
  const auto state = [&] {
    return edl.read(folder + "/model.safetensors") + edl.read("run/job.toml") +
           edl.read("run/run.json");
  };
  const std::string before = state();

  const std::string error = edl.mistake("train colours.toml --run-dir run --resume --set seed=7");

  CHECK(contains(error, "optimizer.safetensors` is missing"));
  CHECK(contains(error, "--init-from"));
  CHECK((state() == before));
  edl.result("train colours.toml --init-from " + folder + "/model.safetensors");
}

TEST_CASE("a resume starts a run that has no checkpoint at all") {
  SampleWorkspace edl;
  const Json first = edl.result("train job.toml --run-dir run");
  std::filesystem::remove_all(edl.path("run/checkpoints"));

  CHECK(edl.result("train job.toml --run-dir run --resume").at("weights_digest") ==
        first.at("weights_digest"));
}

TEST_CASE("a damaged checkpoint survives both rotation and a new save of its version") {
  SampleWorkspace edl;
  const std::string train = "train job.toml --run-dir run --resume --set checkpoint.every_steps=2 ";
  edl.result(train);
  const std::string weights = edl.read("run/checkpoints/version-4/model.safetensors");
  for (const std::string aside : {"damaged-4", "damaged-4.2"}) {
    edl.write("run/checkpoints/version-4/manifest.json", aside);
    CHECK(contains(edl.run(train).err, aside + '`'));
  }

  edl.result(train + "--set train.epochs=4 --set checkpoint.keep=1");

  for (const std::string aside : {"damaged-4", "damaged-4.2"}) {
    CHECK(edl.read("run/checkpoints/" + aside + "/manifest.json") == aside);
    CHECK((edl.read("run/checkpoints/" + aside + "/model.safetensors") == weights));
  }
}

}  // namespace
}  // namespace edl::test
