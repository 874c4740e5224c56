// Which of a run's checkpoints survive faults, and which is chosen for loading.
#include "core/checkpoint/catalog.h"

#include <doctest/doctest.h>

#include "tests/core/checkpoint/toy_cluster.h"
#include "tests/support/memory_file_system.h"
#include "tests/support/mistake.h"

namespace edl {
namespace {

using test::contains;
using test::file_starting;
using test::FileChange;
using test::mistake_in;
using Names = std::vector<std::string>;

struct SavingRun {
  void advance(int checkpoints, int64_t keep = 0) {
    for (int i = 0; i < checkpoints; ++i) {
      cluster.step();
      cluster.save(keep);
    }
  }

  bool try_to_save(int64_t keep) {
    try {
      cluster.save(keep);
      return true;
    } catch (const IoError&) {
      return false;
    }
  }

  Names folders() { return files.list("run/checkpoints"); }

  TrainingState locate(const std::string& path = "run", const CheckpointChoice& choice = {}) {
    return locate_checkpoint(files, path, choice, warnings).manifest.state;
  }

  test::MemoryFileSystem files;
  test::ToyCluster cluster{files, 2};
  Names warnings;
};

TEST_CASE("a power cut at any point of a save leaves the old checkpoint or the new") {
  for (const bool same_version : {false, true}) {
    for (int allowed = 0, changes = 1; allowed < changes; ++allowed) {
      CAPTURE(allowed);
      SavingRun run;
      run.advance(1);
      if (!same_version) run.cluster.step();
      run.cluster.state.records_trained = 1;
      changes = 0;
      run.files.set_gate([&](const FileChange&) { return changes++ < allowed; });
      const bool saved = run.try_to_save(1);
      run.files.lose_unsynced();
      CHECK(run.locate().records_trained == (saved ? 1 : 0));
      CHECK(run.warnings.empty());

      run.files.set_gate({});
      run.cluster.state.version = 5;
      run.cluster.save(1, 2);
      CHECK(run.folders() == Names{"version-5"});
    }
  }
}

TEST_CASE("a commit that meets one failed write reports it, and changes nothing") {
  for (int failing = 0, changes = 1; failing < changes; ++failing) {
    SavingRun run;
    run.advance(1);
    run.cluster.state.records_trained = 1;
    changes = 0;
    run.files.set_gate([&](const FileChange& change) {
      const bool by_master =
          change.kind != FileChange::Kind::make_folder && !contains(change.path, "tables-");
      return !by_master || changes++ != failing;
    });
    const bool saved = run.try_to_save(1);
    CHECK(run.locate().records_trained == (saved ? 1 : 0));
    if (!saved) CHECK(run.folders() == Names{"version-1"});
  }
}

TEST_CASE("a server that cannot write frees its snapshot's copies, so that training goes on") {
  SavingRun run;
  run.cluster.step();
  const auto snapshot = run.cluster.tables[0].snapshot(1);
  run.cluster.step();
  REQUIRE(run.cluster.tables[0].snapshot_is_full());
  run.files.set_gate([](const FileChange&) { return false; });
  CHECK_THROWS_AS(save_tables(run.files, "staging", 0, *snapshot), IoError);
  CHECK_FALSE(run.cluster.tables[0].snapshot_is_full());
}

TEST_CASE("a commit fails when a server's file has not arrived") {
  SavingRun run;
  run.cluster.step();
  run.files.set_gate([&](const FileChange& change) {
    if (change.kind == FileChange::Kind::create && change.path.ends_with("model.safetensors")) {
      run.files.remove(file_starting(run.files, "run/checkpoints/staging-1-1", "tables-1-0"));
    }
    return true;
  });
  CHECK_FALSE(run.try_to_save(0));
  CHECK(run.folders().empty());
}

TEST_CASE("a commit clears other generations' staging folders, and leaves all else") {
  SavingRun run;
  for (const char* name : {"staging-9-7", "staging-0-1", "staging-2-1", "notes", "version-x"}) {
    run.files.make_folders(std::string("run/checkpoints/") + name);
  }
  run.advance(1, 1);
  CHECK(run.folders() == Names{"notes", "staging-2-1", "version-1", "version-x"});
}

TEST_CASE("rotation keeps the newest and the best, and 0 keeps all") {
  SavingRun run;
  run.advance(4, 0);
  CHECK(run.folders().size() == 4);
  run.cluster.state.best_version = 2;
  run.advance(2, 2);
  CHECK(run.folders() == Names{"version-2", "version-5", "version-6"});
  CHECK(run.locate("run", {.best = true}).version == 2);
}

TEST_CASE("damaged checkpoints, higher or lower, do not push good ones out") {
  SavingRun run;
  run.files.make_folders("run/checkpoints/version-98");
  run.files.make_folders("run/checkpoints/version-99");
  run.advance(2, 2);
  run.files.remove(file_starting(run.files, "run/checkpoints/version-2", "tables-0-0"));
  run.advance(1, 2);
  CHECK(run.folders() == Names{"version-1", "version-2", "version-3", "version-98", "version-99"});
  run.advance(1, 2);
  CHECK(run.folders() == Names{"version-3", "version-4", "version-98", "version-99"});
}

TEST_CASE("a fault in any file is named, and the checkpoint before is used with a warning") {
  const auto check_each_file = [](const auto& damage) {
    for (const std::string name :
         {"manifest.json", "model.safetensors", "optimizer.safetensors", "tables-1-0"}) {
      SavingRun run;
      run.advance(2);
      const std::string path = file_starting(run.files, "run/checkpoints/version-2", name);
      damage(run.files, path);
      CHECK(checkpoint_faults(run.files, "run/checkpoints/version-2").size() == 1);
      CHECK(run.locate().version == 1);
      REQUIRE(run.warnings.size() == 1);
      CHECK(contains(run.warnings.front(), path));
      CHECK(contains(mistake_in([&] { run.locate("run", {.version = 2}); }), path));
    }
  };
  check_each_file([](auto& files, const std::string& path) { files.flip_bit(path, 1003); });
  check_each_file([](auto& files, const std::string& path) { files.remove(path); });
  check_each_file([](auto& files, const std::string& path) { files.replace_text(path, ""); });
}

TEST_CASE("a checkpoint of a newer format is refused, and not skipped") {
  SavingRun run;
  run.advance(2);
  run.files.replace_text("run/checkpoints/version-2/manifest.json",
                         sealed_manifest(R"({"format_version": 7,)"));
  CHECK(contains(mistake_in([&] { run.locate(); }), "has format version 7"));
}

TEST_CASE("a path may be a run, its checkpoints or one of them, and versions sort as numbers") {
  SavingRun run;
  run.advance(10);
  CHECK(run.locate("run/").version == 10);
  CHECK(run.locate("run/checkpoints").version == 10);
  CHECK(run.locate("run/checkpoints/version-3/").version == 3);
  CHECK(run.locate("run", {.version = 4}).version == 4);
}

TEST_CASE("asking for a missing checkpoint gives an error that says what exists") {
  SavingRun run;
  run.advance(2);
  run.files.make_folders("empty");
  const auto mistake = [&](const std::string& path, const CheckpointChoice& choice = {}) {
    return mistake_in([&] { run.locate(path, choice); });
  };
  CHECK(contains(mistake("run", {.version = 7}), "the versions that exist are 1, 2"));
  CHECK(contains(mistake("run", {.best = true}), "has no best checkpoint"));
  CHECK(contains(mistake("run/checkpoints/version-1", {.version = 2}), "not of version 2"));
  CHECK(contains(mistake("empty"), "holds no checkpoint"));
  CHECK(contains(mistake("nowhere"), "does not exist"));
}

}  // namespace
}  // namespace edl
