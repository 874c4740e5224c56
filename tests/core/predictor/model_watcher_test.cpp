#include "core/predictor/model_watcher.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <map>
#include <numeric>
#include <set>
#include <thread>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "core/checkpoint/load.h"
#include "core/checkpoint/save.h"
#include "core/mirror/checkpoint_files.h"
#include "tests/support/memory_file_system.h"
#include "tests/support/mistake.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/synthetic_plan.h"

namespace edl::test {
namespace {

constexpr uint64_t id_count = 2000;

Plan watched_plan(const std::string& more = "") {
  return synthetic_plan(
      "model.def = 'deepfm'\nmodel.params = 'hidden=[4]'\n"
      "data = {train = 'synthetic:64', validation = 'synthetic:8'}\n" +
      more);
}

/// Every id below `id_count`, for the first two tables.
TableIds first_ids(const StateLayout& layout) {
  TableIds all{.counts = std::vector<uint32_t>(layout.tables.size())};
  for (size_t table = 0; table < 2; ++table) {
    all.counts[table] = id_count;
    for (uint64_t id = 0; id < id_count; ++id) all.ids.push_back(id);
  }
  return all;
}

std::vector<float> weights_of(const ServedModel& model) {
  std::vector<float> weights;
  model.read_rows(first_ids(model.plan->plan().model.layout()), weights);
  const std::span<const float> dense = model.dense.as<float>();
  weights.insert(weights.end(), dense.begin(), dense.end());
  return weights;
}

/// A server's tables and the real saving code, with random gradients. Only the first table forgets.
class ToyTrainer {
 public:
  ToyTrainer(FileSystem& files, const std::string& run, Plan plan, LifeCycle life_cycle = {})
      : files_(files),
        checkpoints_(run + "/checkpoints"),
        plan_(std::move(plan)),
        layout_(plan_.model.layout()),
        dense_(layout_.size) {
    layout_.tables.at(0).life_cycle = life_cycle;
    tables_.emplace(layout_.tables, plan_.optimization.tables.optimizer, 0);
  }

  /// Trains up to `count` ids of each of the first two tables.
  void step(uint64_t count) {
    const RandomKey key = RandomKey(seed).with(++state.version);
    std::set<uint64_t> drawn;
    for (uint64_t i = 0; i < count; ++i) drawn.insert(key.below(i, id_count));
    TableIds ids{.counts = std::vector<uint32_t>(layout_.tables.size())};
    std::vector<float> gradients;
    for (size_t table = 0; table < 2; ++table) {
      ids.counts[table] = drawn.size();
      ids.ids.insert(ids.ids.end(), drawn.begin(), drawn.end());
      gradients.resize(gradients.size() + (drawn.size() * layout_.tables[table].dim),
                       key.uniform(table) + 0.5F);
    }
    ids.occurrences.assign(ids.ids.size(), 1);
    const RowGradient only{
        .request = {ids.ids, ids.counts}, .rows = gradients, .occurrences = ids.occurrences};
    tables_->apply({&only, 1}, {.count = state.version, .learning_rate = 0.1F}, state.version);
    dense_[0] = static_cast<float>(state.version);
  }

  std::string save(int64_t keep = 3) {
    const Provenance provenance = plan_.provenance();
    const Blob dense = HeapAllocator().copy_of(std::span(dense_));
    CommitRequest request{.checkpoints = checkpoints_,
                          .staging = staging_folder(checkpoints_, state.version, 1),
                          .state = state,
                          .previous_digest = digest_,
                          .provenance = &provenance,
                          .layout = &layout_,
                          .optimization = &plan_.optimization,
                          .dense = {.weights = {dense}},
                          .keep = keep};
    request.dense.state_variables.assign(plan_.optimization.dense.stored_variables().size(),
                                         {dense});
    request.table_receipts = {save_tables(files_, request.staging, 0, *tables_->snapshot(),
                                          {.checkpoints_folder = checkpoints_,
                                           .version = state.version,
                                           .previous_digest = digest_,
                                           .checkpoints_to_keep = keep,
                                           .best_version = state.best_version})};
    const Committed committed = commit(files_, request);
    digest_ = committed.weights_digest;
    return committed.folder;
  }

  std::string step_and_save(uint64_t count, int64_t keep = 3) {
    step(count);
    return save(keep);
  }

  /// As `weights_of` gives them for a served model.
  [[nodiscard]] std::vector<float> weights() const {
    const TableIds ids = first_ids(layout_);
    std::vector<float> all(id_count * (layout_.tables[0].dim + layout_.tables[1].dim));
    tables_->read({ids.ids, ids.counts}, {.unseen_zeros = true}, all);
    all.insert(all.end(), dense_.begin(), dense_.end());
    return all;
  }

  TrainingState state;
  uint64_t seed = 0;

 private:
  FileSystem& files_;
  std::string checkpoints_;
  Plan plan_;
  StateLayout layout_;
  std::vector<float> dense_;
  std::optional<TableSet> tables_;
  std::string digest_;
};

Plan plan_in(FileSystem& /*files*/, const Checkpoint& checkpoint) {
  const Provenance& provenance = checkpoint.manifest.provenance;
  return make_plan(check_job(config::parse_toml(provenance.job, "job"), {}),
                   Features::from_json(provenance.features));
}

struct WatchedFolder : ScratchFolder {
  [[nodiscard]] ModelWatcher watch(const std::string& name, CheckpointChoice choice = {}) const {
    const std::unique_ptr<FileSystem> reading = make_checkpoint_file_system();
    std::vector<std::string> warnings;
    Checkpoint first = locate_checkpoint(*reading, path(name), choice, warnings);
    first.folder = std::filesystem::canonical(first.folder);
    return {{.path = path(name),
             .choice = choice,
             .make_files = make_checkpoint_file_system,
             .make_plan = plan_in},
            *reading,
            first};
  }

  /// Flips a bit of the file that holds the rows that a checkpoint wrote. A second call undoes it.
  void flip_bit_in_rows(const std::string& folder) const {
    const Manifest manifest = open_checkpoint(*disk, folder).manifest;
    const auto part = std::ranges::find_if(manifest.files, [&](const StoredFile& file) {
      return file.shard && file.version == manifest.state.version;
    });
    REQUIRE(part != manifest.files.end());
    std::string bytes = disk->read_text(folder + '/' + part->name);
    bytes.back() = static_cast<char>(bytes.back() ^ 1);
    disk->replace_text(folder + '/' + part->name, bytes);
  }

  std::unique_ptr<FileSystem> disk = make_disk_file_system();
};

/// The warnings of many polls, none of which may swap.
std::vector<Diagnostic> warnings_of_idle_polls(ModelWatcher& watcher) {
  std::vector<Diagnostic> warnings;
  for (int poll = 0; poll < 5; ++poll) {
    const PollResult result = watcher.poll();
    CHECK_FALSE(result.swapped);
    warnings.insert(warnings.end(), result.warnings.begin(), result.warnings.end());
  }
  return warnings;
}

}  // namespace

TEST_CASE("swaps follow the trainer's weights through expiry, compaction and skipped checkpoints") {
  for (const uint64_t seed : {1, 2, 3}) {
    INFO("seed ", seed);
    WatchedFolder folder;
    const auto keep = static_cast<int64_t>(seed);
    ToyTrainer trainer(*folder.disk, folder.path("run"), watched_plan(),
                       {.min_count = seed == 2 ? 2 : 1, .expire_after_steps = 9});
    trainer.seed = seed;
    trainer.step_and_save(id_count, keep);
    ModelWatcher watcher = folder.watch("run");
    const std::shared_ptr<const ServedModel> first = watcher.current();
    const std::vector<float> first_weights = trainer.weights();
    for (int swap = 0; swap < 20; ++swap) {
      const RandomKey key = RandomKey(seed).with(swap);
      std::string newest;
      for (uint64_t save = 0; save <= key.below(0, 3); ++save)
        newest = trainer.step_and_save(key.below(1 + save, 8) == 0 ? id_count : 15, keep);
      const PollResult result = watcher.poll();
      REQUIRE(result.swapped);
      CHECK_FALSE(result.read_all_rows);
      CHECK(result.warnings.empty());
      const std::shared_ptr<const ServedModel> model = watcher.current();
      CHECK(model->version == trainer.state.version);
      CHECK(model->plan == first->plan);
      REQUIRE(weights_of(*model) == trainer.weights());
      const ServedModel fresh =
          load_served_model(*folder.disk, open_checkpoint(*folder.disk, newest), model->plan);
      CHECK(weights_of(fresh) == trainer.weights());
      CHECK(model->bytes() <= fresh.bytes() * 11 / 10);
    }
    CHECK(weights_of(*first) == first_weights);
    CHECK(std::ssize(checkpoint_versions(*folder.disk, folder.path("run/checkpoints"))) == keep);
  }
}

TEST_CASE("an update reads only the parts that were written since, and no optimizer's file") {
  MemoryFileSystem files;
  ToyTrainer trainer(files, "run", watched_plan());
  const auto plan = std::make_shared<ServedPlan>(watched_plan());
  trainer.step_and_save(id_count);
  const ServedModel older =
      load_served_model(files, open_checkpoint(files, trainer.step_and_save(10)), plan);
  const int64_t for_all_rows = files.bytes_read("tables-");
  const Checkpoint next = open_checkpoint(files, trainer.step_and_save(10));
  const int64_t before = files.bytes_read("tables-");
  CHECK(weights_of(update_served_model(files, next, plan, older).value()) == trainer.weights());
  CHECK(files.bytes_read("tables-") - before < for_all_rows / 20);
  CHECK(files.bytes_read("optimizer") == 0);
}

TEST_CASE("readers see whole versions while swaps and compactions go on") {
  WatchedFolder folder;
  ToyTrainer trainer(*folder.disk, folder.path("run"), watched_plan(), {.expire_after_steps = 3});
  trainer.step_and_save(300);
  std::map<int64_t, std::vector<float>> trained = {{1, trainer.weights()}};
  ModelWatcher watcher = folder.watch("run");
  std::map<int64_t, std::set<std::vector<float>>> seen;
  std::atomic<int64_t> seen_version = 0;
  {
    const std::jthread reader([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const std::shared_ptr<const ServedModel> model = watcher.current();
        seen[model->version].insert(weights_of(*model));
        seen_version = model->version;
        seen_version.notify_one();
      }
    });
    for (int swap = 0; swap < 8; ++swap) {
      trainer.step_and_save(300);
      trained[trainer.state.version] = trainer.weights();
      REQUIRE(watcher.poll().swapped);
      for (int64_t last = 0; (last = seen_version) != trainer.state.version;)
        seen_version.wait(last);
    }
  }
  for (const auto& [version, weights] : seen) CHECK(weights == std::set{trained.at(version)});
}

TEST_CASE("a damaged checkpoint leaves the old model serving, with one warning") {
  WatchedFolder folder;
  ToyTrainer trainer(*folder.disk, folder.path("run"), watched_plan());
  trainer.step_and_save(id_count);
  ModelWatcher watcher = folder.watch("run");
  const std::vector<float> before = trainer.weights();
  const std::string damaged = trainer.step_and_save(20);
  SUBCASE("a flipped bit") { folder.flip_bit_in_rows(damaged); }
  SUBCASE("a missing file") { folder.disk->remove(damaged + "/model.safetensors"); }
  SUBCASE("no manifest") { folder.disk->remove(damaged + "/manifest.json"); }

  const std::vector<Diagnostic> warnings = warnings_of_idle_polls(watcher);
  REQUIRE(warnings.size() == 1);
  CHECK(contains(warnings[0].message, "still serving version 1, because"));
  CHECK(weights_of(*watcher.current()) == before);

  trainer.step_and_save(20);
  CHECK(watcher.poll().swapped);
  CHECK(weights_of(*watcher.current()) == trainer.weights());
}

TEST_CASE("the newest whole checkpoint is served, and a damaged one once it is repaired") {
  WatchedFolder folder;
  ToyTrainer trainer(*folder.disk, folder.path("run"), watched_plan());
  trainer.step_and_save(id_count);
  ModelWatcher watcher = folder.watch("run");
  trainer.step_and_save(20);
  const std::string damaged = trainer.step_and_save(20);
  folder.flip_bit_in_rows(damaged);
  CHECK(watcher.poll().warnings.size() == 1);
  CHECK(watcher.current()->version == 2);
  folder.flip_bit_in_rows(damaged);
  CHECK(watcher.poll().swapped);
  CHECK(weights_of(*watcher.current()) == trainer.weights());
}

TEST_CASE("a run that goes back is followed again once it is ahead, on whatever way it got there") {
  WatchedFolder folder;
  ToyTrainer trainer(*folder.disk, folder.path("run"), watched_plan());
  for (int save = 0; save < 3; ++save) trainer.step_and_save(100);
  ModelWatcher watcher = folder.watch("run");
  folder.disk->remove(folder.path("run"));
  CHECK(warnings_of_idle_polls(watcher).size() == 1);

  ToyTrainer again(*folder.disk, folder.path("run"), watched_plan());
  again.seed = 7;
  again.step_and_save(100);
  CHECK(contains(warnings_of_idle_polls(watcher).at(0).message, "has gone back to version 1"));
  again.step_and_save(100);
  CHECK(warnings_of_idle_polls(watcher).empty());
  again.step(100);
  again.step_and_save(100);
  CHECK(watcher.poll().read_all_rows);
  CHECK(weights_of(*watcher.current()) == again.weights());
}

TEST_CASE("a job's folder leads to its new run, which may have another graph") {
  WatchedFolder folder;
  ToyTrainer first(*folder.disk, folder.path("job/001"), watched_plan());
  first.step(50);
  first.step_and_save(50);
  std::filesystem::create_symlink("001", folder.path("job/latest"));
  ModelWatcher watcher = folder.watch("job");
  folder.write("job/002/job.toml", "");
  std::filesystem::remove(folder.path("job/latest"));
  std::filesystem::create_symlink("002", folder.path("job/latest"));
  CHECK(warnings_of_idle_polls(watcher).empty());

  ToyTrainer second(*folder.disk, folder.path("job/002"),
                    synthetic_plan("model.def = 'wide_deep'\ndata.train = 'synthetic:64'"));
  second.step_and_save(50);
  CHECK(watcher.poll().swapped);
  CHECK(watcher.current()->plan->plan().job.model.def == "wide_deep");
  CHECK(weights_of(*watcher.current()) == second.weights());
}

TEST_CASE("a run with patience is served at its best checkpoint, unless the newest is asked for") {
  WatchedFolder folder;
  ToyTrainer trainer(*folder.disk, folder.path("run"), watched_plan("evaluation.patience = 9"));
  trainer.state.best_version = 1;
  trainer.step_and_save(50);
  ModelWatcher result = folder.watch("run");
  ModelWatcher newest = folder.watch("run", {.last = true});
  trainer.step_and_save(50);
  CHECK(warnings_of_idle_polls(result).empty());
  CHECK(newest.poll().swapped);

  trainer.state.best_version = 3;
  trainer.step_and_save(50);
  const std::vector<float> best = trainer.weights();
  trainer.step_and_save(50);
  CHECK(result.poll().swapped);
  CHECK(weights_of(*result.current()) == best);
}

}  // namespace edl::test
