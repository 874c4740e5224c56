// Checkpoints that link the parts of older ones.
#include <algorithm>
#include <numeric>

#include <doctest/doctest.h>

#include "core/checkpoint/catalog.h"
#include "core/checkpoint/diff.h"
#include "core/checkpoint/export.h"
#include "tests/core/checkpoint/toy_cluster.h"
#include "tests/support/memory_file_system.h"
#include "tests/support/mistake.h"

namespace edl {
namespace {

constexpr uint64_t many_users = 2000;

std::vector<uint64_t> users_from(uint64_t first, uint64_t count) {
  std::vector<uint64_t> users(count);
  std::iota(users.begin(), users.end(), first);
  return users;
}

std::string folder_of(int64_t version) {
  return "run/checkpoints/version-" + std::to_string(version);
}

/// A run with many rows, of which each further step changes 1%.
struct LargeRun {
  explicit LargeRun(int shards = 1) : cluster(files, shards) {
    cluster.step(users_from(0, many_users));
  }

  Committed advance(int64_t keep = 0) {
    cluster.step(users_from(cluster.state.version * 10 % many_users, many_users / 100));
    return cluster.save(keep);
  }

  void resume(int shards) {
    const StateSource newest{.path = folder_of(versions().back()), .with_optimizer = true};
    cluster = test::ToyCluster(files, shards, newest);
  }

  std::vector<int64_t> versions() { return checkpoint_versions(files, "run/checkpoints"); }

  /// The kept checkpoints that have none of the newest's parts.
  std::vector<int64_t> fallbacks() {
    std::vector<int64_t> older = versions();
    const std::string newest = folder_of(older.back());
    std::erase_if(older, [&](int64_t version) {
      return std::ranges::any_of(files.list(folder_of(version)), [&](const std::string& name) {
        return name.starts_with("tables-") && files.exists(newest + "/" + name);
      });
    });
    return older;
  }

  bool is_whole(const std::string& folder) {
    return checkpoint_faults(files, folder).empty() &&
           StoredModel(files, folder).compute_digest() ==
               open_checkpoint(files, folder).manifest.weights_digest;
  }

  test::MemoryFileSystem files;
  test::ToyCluster cluster;
};

bool is_incremental(const Committed& saved) { return saved.written_bytes < saved.bytes; }

TEST_CASE("with 1% of the rows changed, a checkpoint writes under 5% of a full one") {
  for (const int64_t keep : {0, 1, 2, 3}) {
    CAPTURE(keep);
    LargeRun run;
    const int64_t full = run.advance(keep).written_bytes;
    run.advance(keep);
    for (int i = 0; i < 3; ++i) {
      const Committed saved = run.advance(keep);
      CHECK(20 * saved.written_bytes < full);
      CHECK(run.is_whole(saved.folder));
    }
  }
}

TEST_CASE("whenever an older checkpoint is kept, one shares no part with the newest") {
  for (const int64_t keep : {1, 2, 3}) {
    LargeRun run;
    for (int version = 2; version < 12; ++version) {
      CAPTURE(keep);
      CAPTURE(version);
      if (version == 4 || version == 8) run.cluster.state.best_version = version;
      if (version == 7) {
        run.resume(1);
        run.cluster.state.best_version = 4;
      }
      run.advance(keep);
      CHECK((run.versions().size() == 1 || !run.fallbacks().empty()));
    }
  }
}

TEST_CASE("when keep is lowered to 1, the newest shares no part with the best") {
  LargeRun run;
  run.cluster.state.best_version = 2;
  for (int i = 0; i < 3; ++i) run.advance();
  run.advance(1);
  CHECK(run.fallbacks() == std::vector<int64_t>{2});
}

TEST_CASE("any one checkpoint can be deleted without harm to the others or to later ones") {
  for (int64_t deleted = 2; deleted <= 6; ++deleted) {
    CAPTURE(deleted);
    LargeRun run;
    for (int i = 0; i < 5; ++i) run.advance();
    run.files.remove(folder_of(deleted));
    const int64_t last = run.versions().back();
    run.advance();
    CHECK(std::ranges::count(run.fallbacks(), last) == 1);
    for (const int64_t version : run.versions()) CHECK(run.is_whole(folder_of(version)));
  }
}

TEST_CASE("a damaged part leaves the other chain whole, and no new checkpoint takes it over") {
  LargeRun run;
  for (int i = 0; i < 3; ++i) run.advance();
  const std::string part = test::file_starting(run.files, folder_of(4), "tables-0-0-2-");
  run.files.flip_bit(part, 100'000);
  CHECK(checkpoint_faults(run.files, folder_of(2)).size() == 1);
  CHECK(run.is_whole(folder_of(3)));

  CHECK(run.advance().warnings.empty());
  const Committed rewritten = run.advance();
  REQUIRE(rewritten.warnings.size() == 1);
  CHECK(test::contains(rewritten.warnings[0], part.substr(part.rfind('/') + 1)));
  CHECK(run.is_whole(rewritten.folder));
  CHECK(run.files.list(rewritten.folder).size() == 4);
}

TEST_CASE("a checkpoint from another history is never built on") {
  for (const int64_t foreign : {2, 3}) {
    LargeRun other;
    other.cluster.weights[0] += 1;
    other.cluster.state.version = 0;
    other.cluster.step(users_from(0, many_users));
    other.advance();
    other.advance();
    LargeRun run;
    run.advance();
    run.advance();
    run.files.remove(folder_of(foreign));
    run.files.make_folders(folder_of(foreign));
    for (const std::string& path : other.files.files_below(folder_of(foreign))) {
      run.files.replace_text(path, other.files.read_text(path));
    }
    const Committed saved = run.advance();
    CHECK_FALSE(is_incremental(saved));
    CHECK(run.is_whole(saved.folder));
  }
}

TEST_CASE("a file system without hard links gets checkpoints in full") {
  LargeRun run;
  run.files.set_gate(
      [](const auto& change) { return change.kind != test::FileChange::Kind::link; });
  for (int i = 0; i < 3; ++i) CHECK_FALSE(is_incremental(run.advance()));
  CHECK(run.is_whole(folder_of(4)));
}

TEST_CASE("any number of servers resumes from linked parts, and the same number goes on linking") {
  for (const int shards : {1, 2, 3, 5}) {
    CAPTURE(shards);
    LargeRun run(2);
    for (int i = 0; i < 3; ++i) run.advance();
    test::ToyCluster unbroken = std::move(run.cluster);
    run.resume(shards);
    const Committed saved = run.advance();
    CHECK(is_incremental(saved) == (shards == 2));
    unbroken.step(users_from(40, many_users / 100));
    CHECK(unbroken.save().weights_digest == saved.weights_digest);
  }
}

TEST_CASE("loading reads each part once") {
  LargeRun run(2);
  for (int i = 0; i < 3; ++i) run.advance();
  int64_t stored = 0;
  for (const StoredFile& file : open_checkpoint(run.files, folder_of(4)).manifest.files) {
    if (file.shard) stored += file.bytes;
  }
  run.resume(2);
  CHECK(run.files.bytes_read("version-4/tables-") == stored);
}

TEST_CASE("an export and a diff see the rows of linked parts as they would those of new ones") {
  LargeRun run;
  for (int i = 0; i < 3; ++i) run.advance();
  export_safetensors(run.files, open_checkpoint(run.files, folder_of(4)), "out");
  StoredModel exported(run.files, "out");
  CHECK(exported.compute_digest() == run.cluster.previous_digest);
  StoredModel older(run.files, folder_of(2));
  StoredModel newer(run.files, folder_of(4));
  CHECK(diff_models(newer, exported).empty());
  CHECK(diff_models(older, newer).back().changed_count == 30);
}

TEST_CASE(
    "over a stream of new ids checkpoints level off, and hold just the live rows and counts") {
  constexpr LifeCycle life_cycle{.min_count = 2, .expire_after_steps = 16};
  constexpr int64_t live_bytes = 16 * 40 * (64 + 20);
  test::MemoryFileSystem files;
  test::ToyCluster cluster(files, 1, {}, "adam", life_cycle);
  int incremental = 0;
  for (uint64_t step = 0; step < 60; ++step) {
    std::vector<uint64_t> users = users_from(step * 80, 120);  // The next step has the last 40 too.
    cluster.step(users);
    const Committed saved = cluster.save(2);
    if (is_incremental(saved)) ++incremental;
    CHECK(saved.bytes < (3 * live_bytes / 2) + 5000);
    if (step % 7 != 0) continue;
    const std::vector<int64_t> waiting = cluster.tables[0].row_counts(RowKind::waiting);
    cluster = test::ToyCluster(files, 1, {.path = saved.folder, .with_optimizer = true}, "adam",
                               life_cycle);
    CHECK(cluster.tables[0].row_counts(RowKind::waiting) == waiting);
    CHECK(StoredModel(files, saved.folder).compute_digest() == saved.weights_digest);
  }
  CHECK(incremental > 30);
  CHECK(cluster.tables[0].expired_counts()[0] == 40 * (60 - 16 - 1));
}

}  // namespace
}  // namespace edl
