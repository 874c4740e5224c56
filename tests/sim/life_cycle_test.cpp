// Admission, expiry and incremental checkpoints, against the serial loop.
#include <fmt/core.h>

#include "core/checkpoint/catalog.h"
#include "tests/sim/simulated_job.h"

namespace edl::sim {
namespace {

/// 60 steps, with a checkpoint after every second. Most ids of the synthetic data are rare.
std::vector<std::string> forgetful_job(int servers, const std::string& more = "") {
  return {"model.params = 'hidden=[3];embedding_dim=16'",
          "features.some = {columns = ['c1', 'c2'], min_count = 2, expire_after_steps = 30}",
          "features.others = {columns = 'c1?', expire_after_steps = 25}",
          "features.c3.min_count = 3",
          "train = {minibatch_size = 4, grads_to_wait = 2, epochs = 1}",
          "checkpoint.every_steps = 2",
          fmt::format("cluster.servers = {}", servers),
          "cluster.workers = 2",
          more};
}
constexpr int64_t forgetful_records = 480;

/// Does `action` once, when a checkpoint of at least `version` is in place and links older parts.
void after_linking(SimulatedJob& job, int64_t version,
                   std::function<void(const Checkpoint&)> action) {
  job.world.tap = [&job, version, action](NodeId /*from*/, NodeId /*to*/, Message& sent) mutable {
    if (!action || !sent.header.has_report()) return true;
    const std::vector<int64_t> versions = checkpoint_versions(job.files, "/run/checkpoints");
    if (versions.empty() || versions.back() < version) return true;
    const Checkpoint newest = open_checkpoint(
        job.files, checkpoint_folder(job.files, "/run/checkpoints", versions.back()));
    if (newest.manifest.written_bytes() == newest.manifest.bytes()) return true;
    job.world.at(Seconds(0), [newest, once = std::exchange(action, nullptr)] { once(newest); });
    return true;
  };
}

TEST_CASE("admission and expiry match the serial loop on any servers, through a rollback") {
  for (const auto& [servers, more] :
       {std::pair(1, ""), {3, ""}, {2, "cluster.strategy = 'allreduce'"}}) {
    CAPTURE(servers);
    SimulatedJob job("deepfm", forgetful_records, forgetful_job(servers, more));
    bool is_killed = false;
    after_linking(job, 40, [&](const Checkpoint& newest) {
      CHECK(newest.manifest.tables.front().waiting > 0);
      is_killed = true;
      job.world.kill(job.node(wire::MASTER, 0));
    });
    job.finish();
    CHECK(is_killed);
    CHECK(job.difference_from_serial() == "");
  }
}

TEST_CASE("a flipped bit in a shared part costs one checkpoint, and the result is the same") {
  SimulatedJob job("deepfm", forgetful_records, forgetful_job(2));
  after_linking(job, 30, [&](const Checkpoint& newest) {
    const StoredFile& oldest = newest.manifest.files[newest.manifest.files[1].shard ? 1 : 2];
    job.files.flip_bit(newest.folder + "/" + oldest.name, 9999);
    job.world.kill(job.node(wire::SERVER, 0));
  });
  const Outcome outcome = job.finish();
  CHECK(outcome.restarts.server == 1);
  CHECK(outcome.steps_replayed < 8);
  CHECK(std::ranges::count_if(job.world.transcript.warnings, [](const Diagnostic& warning) {
          return contains(warning.message, "passed over the checkpoint");
        }) == 1);
  CHECK(job.difference_from_serial() == "");
}

TEST_CASE("recovery reads each part once") {
  SimulatedJob job("deepfm", forgetful_records, forgetful_job(2));
  job.finish();
  const Checkpoint last = open_checkpoint(job.files, "/run/checkpoints/version-60");
  int64_t stored = 0;
  for (const StoredFile& file : last.manifest.files) stored += file.shard ? file.bytes : 0;
  REQUIRE(World(job.plan, job.files, {}, 1).run().value().start_version == 60);
  CHECK(job.files.bytes_read("version-60/tables-") == stored);
}

}  // namespace
}  // namespace edl::sim
