// What a mirror holds while a run saves, removes and damages its checkpoints.
#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include <doctest/doctest.h>

#include "core/checkpoint/format.h"
#include "core/mirror/restore.h"
#include "core/mirror/uploader.h"
#include "tests/core/checkpoint/toy_cluster.h"
#include "tests/support/memory_file_system.h"
#include "tests/support/mistake.h"

namespace edl {
namespace {

using Versions = std::vector<int64_t>;

struct MirroredRun {
  explicit MirroredRun(int64_t kept = 3) : keep(kept) {
    write_owner(mirror, owner);
    std::vector<uint64_t> users(2000);
    std::iota(users.begin(), users.end(), 0);
    cluster.step(users);
  }

  /// Changes few rows, so that checkpoints share most of their parts.
  void save(int checkpoints = 1) {
    for (int i = 0; i < checkpoints; ++i) {
      cluster.step();
      cluster.save(keep);
    }
  }

  void catch_up() {
    while (uploader.upload_next(warnings)) {
    }
  }

  Manifest manifest(int64_t version) {
    return read_manifest_file(store, mirrored_folder(mirror, version), version).manifest;
  }

  std::set<std::string> files_of(int64_t version) {
    const Manifest listed = manifest(version);
    std::set<std::string> names;
    for (const StoredFile& file : listed.files) names.insert(mirrored_name(listed, file));
    return names;
  }

  /// Checks that every listed checkpoint has all its files, with their checksums.
  void check_whole() {
    for (const int64_t version : mirrored_versions(mirror)) {
      const Manifest listed = manifest(version);
      for (const StoredFile& file : listed.files) {
        CHECK(store.checksum(mirrored_path(mirror, mirrored_name(listed, file))) == file.checksum);
      }
    }
  }

  /// Checks that the mirror has exactly these checkpoints, and no file that none of them needs.
  void check_holds(const Versions& versions) {
    REQUIRE(mirrored_versions(mirror) == versions);
    check_whole();
    std::set<std::string> needed;
    for (const int64_t version : versions) needed.merge(files_of(version));
    CHECK(store.list("mirror/files") == std::vector(needed.begin(), needed.end()));
    CHECK(store.list("mirror").size() == versions.size() + 2);
  }

  Versions in_run() { return checkpoint_versions(disk, "run/checkpoints"); }

  int64_t keep;
  test::MemoryFileSystem disk;
  test::MemoryFileSystem store;
  test::ToyCluster cluster{disk, 2};
  MirrorPlace mirror{.file_system = store, .path = "mirror"};
  MirrorOwner owner{.job = "job", .run = "run", .writer = "first"};
  Uploader uploader{disk, "run/checkpoints", mirror, owner, keep};
  std::vector<std::string> warnings;
};

TEST_CASE("a mirror that keeps up has the run's checkpoints, and gets each file once") {
  for (const int64_t keep : {0, 1, 3}) {
    CAPTURE(keep);
    MirroredRun run(keep);
    std::map<std::string, int> writes;
    run.store.set_gate([&](const test::FileChange& change) {
      if (change.kind == test::FileChange::Kind::create) ++writes[change.path];
      return true;
    });
    for (int save = 0; save < 8; ++save) {
      if (save == 1) run.cluster.state.best_version = run.cluster.state.version + 1;
      run.save();
      run.catch_up();
      run.check_holds(run.in_run());
    }
    CHECK(run.in_run().front() <= run.cluster.state.best_version);
    for (const auto& [path, count] : writes) CHECK_MESSAGE(count == 1, path);
    CHECK(run.warnings.empty());
  }
}

TEST_CASE("a fault at any point of an upload leaves the mirror whole, and a new writer goes on") {
  for (int allowed = 0, changes = 1; allowed < changes; ++allowed) {
    CAPTURE(allowed);
    MirroredRun run(2);
    run.save(2);
    run.catch_up();
    run.save();
    changes = 0;
    run.store.set_gate([&](const test::FileChange&) { return changes++ < allowed; });
    try {
      run.catch_up();
    } catch (const IoError&) {
      run.store.lose_unsynced();
    }
    run.store.set_gate({});
    run.check_whole();
    CHECK(mirrored_versions(run.mirror).size() >= 2);

    Uploader next(run.disk, "run/checkpoints", run.mirror, run.owner, run.keep);
    next.upload_next(run.warnings);
    run.check_holds(run.in_run());
  }
}

TEST_CASE("a checkpoint that the run removes during its upload still arrives") {
  MirroredRun run(1);
  run.save();
  const int64_t version = run.cluster.state.version;
  run.store.set_gate([&](const test::FileChange&) {
    if (run.cluster.state.version == version) run.save(3);
    return true;
  });

  run.uploader.upload_next(run.warnings);

  CHECK(run.in_run().front() > version);
  run.check_holds({version});
}

TEST_CASE("a mirror that lags takes the newest checkpoint next, after the best that it names") {
  MirroredRun run;
  run.save();
  const int64_t best = *(run.cluster.state.best_version = run.cluster.state.version);
  run.save(6);

  run.uploader.upload_next(run.warnings);

  run.check_holds({best, run.cluster.state.version});
  CHECK_FALSE(run.uploader.newest_if_not_mirrored());
}

TEST_CASE("a mirror that skips checkpoints keeps one that shares no file with its newest") {
  MirroredRun run(2);
  run.save(2);
  run.catch_up();
  for (int round = 0; round < 4; ++round) {
    run.save(2);
    run.uploader.upload_next(run.warnings);
    const Versions versions = mirrored_versions(run.mirror);
    const std::set<std::string> newest = run.files_of(versions.back());
    CHECK(std::ranges::any_of(versions, [&](int64_t version) {
      return std::ranges::none_of(run.files_of(version),
                                  [&](const std::string& file) { return newest.contains(file); });
    }));
    CHECK(versions.size() <= 3);
  }
}

TEST_CASE("a version that is saved again is mirrored again") {
  MirroredRun run;
  run.save();
  run.catch_up();
  run.cluster.state.records_trained = 77;
  run.cluster.save(run.keep);
  CHECK(run.uploader.newest_if_not_mirrored() == run.cluster.state.version);

  run.catch_up();

  CHECK(run.manifest(run.cluster.state.version).state.records_trained == 77);
  run.check_holds(run.in_run());
}

TEST_CASE("a checkpoint that is damaged in the run is not mirrored, with one warning") {
  MirroredRun run;
  run.save(2);
  const Versions versions = run.in_run();
  run.disk.flip_bit(
      path_in(checkpoint_folder(run.disk, "run/checkpoints", versions[1]), model_file), 1001);

  run.catch_up();
  run.catch_up();

  run.check_holds({versions[0]});
  REQUIRE(run.warnings.size() == 1);
  CHECK(test::contains(run.warnings[0], "does not match its checksum"));
  CHECK(run.uploader.newest_if_not_mirrored() == versions[1]);
}

TEST_CASE("a writer whose mirror another has taken over adds and removes no checkpoint") {
  MirroredRun run(1);
  run.save();
  run.catch_up();
  const Versions before = run.in_run();
  run.save();
  bool is_taken = false;
  run.store.set_gate([&](const test::FileChange&) {
    if (!std::exchange(is_taken, true)) write_owner(run.mirror, {.run = "run", .writer = "second"});
    return true;
  });

  CHECK(test::contains(test::mistake_in([&] { run.catch_up(); }), "taken the mirror over"));

  CHECK(mirrored_versions(run.mirror) == before);
  run.check_whole();
}

TEST_CASE("a restore passes over damaged and unfinished checkpoints, and brings the best too") {
  MirroredRun run(4);
  run.save();
  run.cluster.state.best_version = run.cluster.state.version;
  run.save(3);
  run.catch_up();
  const Versions versions = run.in_run();
  run.store.remove(path_in(mirrored_folder(run.mirror, versions[3]), manifest_file));
  const Manifest damaged = run.manifest(versions[2]);
  run.store.flip_bit(mirrored_path(run.mirror, mirrored_name(damaged, damaged.files[0])), 1001);
  test::MemoryFileSystem new_disk;

  const auto restored = restore_newest(run.mirror, -1, new_disk, "checkpoints", run.warnings);

  REQUIRE(restored);
  CHECK(restored->manifest.state.version == versions[1]);
  CHECK(run.warnings.size() == 1);
  CHECK(new_disk.list("checkpoints").size() == 2);
  for (const int64_t version : {versions[0], versions[1]}) {
    CHECK(checkpoint_faults(new_disk, checkpoint_folder(new_disk, "checkpoints", version)).empty());
  }
}

}  // namespace
}  // namespace edl
