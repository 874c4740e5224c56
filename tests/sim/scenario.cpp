#include "tests/sim/scenario.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <stdexcept>

#include <fmt/core.h>

#include "core/checkpoint/catalog.h"
#include "tests/sim/fault_injector.h"
#include "tests/sim/jobs.h"
#include "tests/sim/reference.h"

namespace edl::sim {
namespace {

constexpr int most_commands = 20;

void require(bool promise, const std::string& otherwise) {
  if (!promise) throw std::runtime_error(otherwise);
}

}  // namespace

Plan random_plan(SeededRandom& random, std::string& story) {
  std::vector<std::string> settings = {"cluster.max_restarts = 1000",
                                       "cluster.worker_timeout_seconds = 2"};
  const auto set = [&](const char* key, const auto& value, double chance = 1) {
    if (random.chance(chance)) settings.push_back(fmt::format("{} = {}", key, value));
  };
  const auto model =
      random.one_of<std::string>({"linear", "normed", "normed", "deepfm_functional_api",
                                  "deepfm_functional_api", "deepfm_functional_api", "deepfm"});
  if (model == "deepfm") {
    set("model.params", "'hidden=[3];embedding_dim=2'");
    set("features.some.columns", random.one_of<std::string>({"'c*'", "'c1*'"}));
    set("features.some.min_count", random.between(2, 3), 0.5);
    set("features.some.expire_after_steps", random.between(1, 6), 0.5);
  }
  if (model == "deepfm_functional_api") {
    set("model.params", "'input_dim=40;embedding_dim=3;input_length=4;fc_unit=5'");
  }
  const int64_t size = random.between(2, 6);
  set("seed", random.between(0, 1000));
  set("train.minibatch_size", size);
  set("train.epochs", random.between(1, 3));
  set("train.steps_per_epoch", random.between(1, 15), 0.15);
  set("train.max_steps", random.between(1, 30), 0.15);
  set("train.minibatches_per_task", random.between(1, 12), 0.3);
  if (random.chance(0.35)) {
    set("train.mode", "'async'");
    set("train.get_model_steps", random.between(2, 4), 0.4);
    set("train.max_staleness", random.between(0, 2), 0.4);
    set("train.lr_staleness_modulation", true, 0.3);
  } else {
    set("train.grads_to_wait", random.between(1, 7));
    set("cluster.strategy", "'allreduce'", 0.2);
  }
  set("optimizer.name", random.one_of<std::string>({"'sgd'", "'adam'", "'adagrad'"}));
  set("optimizer.learning_rate", 0.01);
  set("optimizer.clip_norm", 0.5, 0.2);
  set("optimizer.average", 0.3, 0.3);
  set("data.validation", fmt::format("'synthetic:{}'", random.between(1, 30)), 0.6);
  settings.emplace_back("data.group = 'synthetic:3'");
  set("evaluation.every_steps", random.between(2, 9), 0.3);
  set("checkpoint.every_steps", random.between(1, 8), 0.5);
  set("checkpoint.every_seconds", 0.2, 0.3);
  set("checkpoint.keep", random.between(0, 2), 0.5);
  set("cluster.shared_memory", false, 0.5);
  set("cluster.workers", random.between(1, 4));
  set("cluster.servers", random.between(1, 3));
  set("cluster.replicas", 1, 0.4);

  const int64_t records = random.between(1, (model == "deepfm" ? 8 : 25) * size);
  story += fmt::format("{} on {} records\n", model, records);
  for (const std::string& setting : settings) story += "  " + setting + "\n";
  return plan_of(model, records, settings);
}

NetworkConditions random_network(SeededRandom& random) {
  const auto rate = [&] { return random.one_of<double>({0, 0, 0.01, 0.05, 0.15}); };
  std::vector<std::string> hosts = {"node1", "node2", "node3"};
  hosts.resize(random.one_of<size_t>({0, 0, 0, 0, 0, 0, 0, 0, 2, 3}));
  return {.drop = rate(),
          .repeat = rate(),
          .straggle = rate() / 2,
          .latency = Seconds(random.one_of<double>({0.0001, 0.002, 0.01})),
          .work = Seconds(random.one_of<double>({0.002, 0.01, 0.04})),
          .sizes = {.block_floats = random.one_of<int64_t>({16, 32, 4096}),
                    .part_floats = 16,
                    .waiting_bytes = random.one_of<int64_t>({0, 300, 1 << 20}),
                    .sort_memory_bytes = 100,
                    .replica_in_flight_bytes = random.one_of<int64_t>({0, 2000, 1 << 20})},
          .hosts = std::move(hosts)};
}

namespace {

/// Checks, from the messages alone, that no shard accepts a minibatch twice in a generation.
class Auditor {
 public:
  bool see(const wire::Peer& sender, NodeId to, const Message& message) {
    const wire::Envelope& header = message.header;
    if (header.has_push()) {
      asked_[{node_of(sender), header.request()}] = {header.push().step(), header.push().slot()};
    } else if (header.has_pushed() && header.pushed().result() == wire::Pushed::ACCEPTED) {
      const auto [step, slot] = asked_.at({to, header.request()});
      twice_ |= !accepted_.emplace(header.generation(), sender.index(), step, slot).second;
    }
    return true;
  }

  [[nodiscard]] bool saw_one_twice() const { return twice_; }

 private:
  std::map<std::pair<NodeId, uint64_t>, std::pair<int64_t, int64_t>> asked_;
  std::set<std::tuple<uint64_t, int, int64_t, int64_t>> accepted_;
  bool twice_ = false;
};

void check_command(const Plan& plan, const Outcome& outcome, const FaultInjector& injector) {
  if (const std::optional<Diagnostic>& error = outcome.error) {
    require(injector.harmed_disk(), "the job failed: " + error->message);
    require(error->code == "checkpoint_failed" || error->code == "io_error" ||
                error->code == no_whole_checkpoint_code,
            "a disk fault ended the job with: " + error->message);
  }
  const Restarts& restarts = outcome.restarts;
  const bool lost_state =
      restarts.server > 0 || (plan.job.cluster.is_allreduce() && restarts.worker > 0);
  if (!lost_state && !injector.harmed_disk()) {
    require(outcome.steps_replayed == 0, "steps were replayed although no shard was lost");
  }
}

void check_result(const Plan& plan, test::MemoryFileSystem& files, const Outcome& outcome,
                  const FaultInjector& injector) {
  const Schedule schedule(plan.job.train, plan.train.records);
  require(outcome.model_version == schedule.last_version(), "it ended at another version");
  require(outcome.records_trained == records_in_job(plan), "not every record counted once");
  const Checkpoint last = open_checkpoint(files, last_checkpoint(files));
  require(last.manifest.state.version == outcome.model_version &&
              last.manifest.weights_digest == outcome.weights_digest,
          "the last checkpoint is not the result");
  if (!injector.harmed_disk()) {
    require(std::ssize(standing_events(files, "epoch")) ==
                schedule.last_version() / schedule.steps_per_epoch(),
            "not every epoch has one event");
  }
  if (plan.job.train.is_async()) return;

  const ModelState expected = train_serially(plan);
  const std::string differs = difference(plan, expected, files, last.folder);
  require(differs.empty(), differs);
  if (plan.scoring_data) {
    require(outcome.metrics == evaluate_serially(plan, expected), "the evaluation differs");
  }
}

/// After single losses alone, the run's history is that of an undisturbed one.
void check_unbroken_history(const Plan& plan, test::MemoryFileSystem& files, const Outcome& outcome,
                            const Transcript& shown) {
  require(outcome.steps_replayed == 0 && standing_events(files, "start").size() == 1,
          "a single loss ended the generation");
  for (const std::string kind : {"epoch", "evaluation", "checkpoint"}) {
    const std::vector<int64_t> versions = versions_of(standing_events(files, kind), kind);
    require(std::ranges::adjacent_find(versions) == versions.end(), "an event recurs: " + kind);
    require(versions == versions_of(shown.events, kind), "the user saw other events: " + kind);
    const std::optional<int64_t> period = plan.job.checkpoint.every_steps;
    if (kind != "checkpoint" || !period) continue;
    for (int64_t version = *period; version < outcome.model_version; version += *period) {
      require(std::ranges::binary_search(versions, version), "a checkpoint was left out");
    }
  }
}

void play(uint64_t seed, std::string& story) {
  SeededRandom random(RandomKey(seed).with("scenario"));
  const Plan plan = random_plan(random, story);
  const NetworkConditions conditions = random_network(random);
  test::MemoryFileSystem files;
  FaultInjector injector(random, files, story);
  const bool has_single_losses = plan.job.cluster.replicas && random.chance(0.5);
  for (int command = 0; command < most_commands; ++command) {
    World world(plan, files, conditions, (seed * most_commands) + command);
    Auditor auditor;
    world.tap = [&](NodeId from, NodeId to, Message& sent) {
      return auditor.see(world.peer(from), to, sent);
    };
    if (has_single_losses) {
      injector.plan_single_losses(world, conditions, /*count=*/6);
    } else {
      injector.plan(world, conditions, command == 0 ? 8 : 2);
    }
    const std::optional<Outcome> outcome = world.run();
    require(!auditor.saw_one_twice(), "a shard accepted a minibatch twice");
    if (outcome) check_command(plan, *outcome, injector);
    if (outcome && outcome->status == Outcome::Status::finished) {
      check_result(plan, files, *outcome, injector);
      if (has_single_losses) check_unbroken_history(plan, files, *outcome, world.transcript);
      return;
    }
    const bool is_refused =
        outcome && outcome->error && outcome->error->code == no_whole_checkpoint_code;
    if (is_refused) {
      files.set_gate({});
      files.remove("/run/checkpoints");
    }
    story += is_refused ? "the checkpoints are removed; --resume\n" : "--resume\n";
  }
  require(false, "resuming never finishes the job");
}

}  // namespace

std::vector<uint64_t> seeds_to_run(uint64_t usual_count) {
  const auto number_in = [](const char* variable, uint64_t otherwise) -> uint64_t {
    const char* text = secure_getenv(variable);
    return text == nullptr ? otherwise : std::strtoull(text, nullptr, 10);
  };
  std::vector<uint64_t> seeds(number_in("EDL_SIM_SEEDS", usual_count));
  std::iota(seeds.begin(), seeds.end(), number_in("EDL_SIM_SEED", 0));
  return seeds;
}

std::string violated_guarantee(uint64_t seed) {
  std::string story;
  try {
    play(seed, story);
  } catch (const std::exception& error) {
    return fmt::format("{}\n{}", error.what(), story);
  }
  return "";
}

}  // namespace edl::sim
