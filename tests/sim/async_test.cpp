#include <map>
#include <set>

#include "tests/sim/simulated_job.h"
#include "tests/sim/spies.h"

namespace edl::sim {
namespace {

constexpr const char* tiny_deepfm =
    "model.params = 'input_dim=40;embedding_dim=3;input_length=4;fc_unit=5'";

std::vector<std::string> async_job(std::vector<std::string> settings) {
  settings.insert(settings.end(), {"train.mode = 'async'", "train.minibatch_size = 4",
                                   "optimizer = { name = 'sgd', learning_rate = 0.05 }"});
  return settings;
}

struct LoneWorker {
  std::vector<std::vector<float>> weights;  // The weights that each minibatch saw.
  int pulls = 0;
  std::string digest;
};

LoneWorker train_alone(int get_model_steps) {
  SimulatedJob rig(
      "normed", 50,
      async_job({"cluster.workers = 1", "cluster.servers = 2", "train.max_staleness = 0",
                 "train.get_model_steps = " + std::to_string(get_model_steps)}),
      {.sizes = {.block_floats = 16}});
  LoneWorker lone;
  const Spies spies{.trained = [&](const WeightsView& weights, const GradientsView&, double&) {
    lone.weights.emplace_back(weights.dense.begin(), weights.dense.end());
  }};
  rig.world.engine_factories = [&](NodeId) { return spied_factories(rig.plan, spies); };
  rig.world.tap = [&](NodeId, NodeId to, Message& message) {
    lone.pulls += message.header.has_pull() && rig.is(to, wire::SERVER, 0) ? 1 : 0;
    return true;
  };
  lone.digest = rig.finish().weights_digest;
  return lone;
}

}  // namespace

TEST_CASE("between pulls a lone SGD worker's weights equal the server's, and are never stale") {
  const LoneWorker pulling_always = train_alone(1);
  const LoneWorker pulling_seldom = train_alone(4);
  CHECK(pulling_always.pulls == 13);
  CHECK(pulling_seldom.pulls == 4);
  REQUIRE(pulling_always.weights.size() == 13);
  CHECK(pulling_always.weights[0] != pulling_always.weights[1]);
  CHECK(pulling_seldom.weights == pulling_always.weights);
  CHECK(pulling_seldom.digest == pulling_always.digest);
}

TEST_CASE("rows are pulled for every minibatch, however seldom the dense weights are") {
  SimulatedJob rig("deepfm_functional_api", 32,
                   async_job({tiny_deepfm, "cluster.workers = 1", "train.get_model_steps = 4"}));
  std::map<size_t, int> pulls_by_frames;
  rig.world.tap = [&](NodeId, NodeId, Message& message) {
    if (message.header.has_pull()) ++pulls_by_frames[message.frames.size()];
    return true;
  };
  rig.finish();
  CHECK(pulls_by_frames == std::map<size_t, int>{{0, 2}, {1, 8}});
}

TEST_CASE("a lone async worker trains the bits of one-slot sync steps, over several epochs") {
  const auto digest = [](const std::string& mode) {
    SimulatedJob rig("deepfm_functional_api", 32,
                     {tiny_deepfm, mode, "train.minibatch_size = 4", "train.epochs = 3",
                      "cluster.workers = 1", "cluster.servers = 2"});
    return rig.finish().weights_digest;
  };
  CHECK(digest("train.mode = 'async'") == digest("train.grads_to_wait = 1"));
}

TEST_CASE(
    "modulation halves the rate of weights and rows alike when every gradient has staleness 2") {
  const auto digest = [](const std::string& rate, const std::string& modulation) {
    SimulatedJob rig(
        "deepfm_functional_api", 32,
        {tiny_deepfm, "train.mode = 'async'", "train.minibatch_size = 4", "cluster.workers = 1",
         "optimizer.learning_rate = " + rate, "train.lr_staleness_modulation = " + modulation});
    rig.world.tap = [](NodeId, NodeId, Message& message) {
      if (!message.header.has_push()) return true;
      wire::Push& push = *message.header.mutable_push();
      push.set_gradient_version(std::max<int64_t>(0, push.step() - 2));
      if (push.step() < 2) push.set_weight(0);  // The first two cannot be that stale.
      return true;
    };
    return rig.finish().weights_digest;
  };
  CHECK(digest("0.25", "true") == digest("0.125", "false"));
}

TEST_CASE("a minibatch is accepted in its first turn, since the other workers are idle by then") {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    SimulatedJob rig("linear", 400,
                     async_job({"cluster.workers = 6", "train.max_staleness = 0",
                                "train.max_minibatch_retry_num = 3"}),
                     {}, seed);
    CHECK(rig.finish().model_version == 100);
  }
}

TEST_CASE("rejected minibatches are computed again, and each is applied once on every shard") {
  SimulatedJob rig("linear", 400,
                   async_job({"cluster.workers = 4", "cluster.servers = 2",
                              "train.max_staleness = 0", "train.max_minibatch_retry_num = 5"}));
  std::map<std::pair<NodeId, uint64_t>, int64_t> minibatch_of_request;
  std::map<std::pair<NodeId, int64_t>, int> accepted;
  int rejections = 0;
  bool others_were_held = false;
  rig.world.tap = [&](NodeId from, NodeId to, Message& message) {
    const wire::Envelope& header = message.header;
    if (header.has_push()) minibatch_of_request[{from, header.request()}] = header.push().step();
    others_were_held |= header.assignment().training().has_turn();
    if (!header.has_pushed()) return true;
    rejections += header.pushed().result() == wire::Pushed::STALE ? 1 : 0;
    if (header.pushed().result() == wire::Pushed::ACCEPTED) {
      ++accepted[{from, minibatch_of_request.at({to, header.request()})}];
    }
    return true;
  };

  const Outcome outcome = rig.finish();
  CHECK(rejections > 20);
  CHECK(others_were_held);
  CHECK(outcome.model_version == 100);
  CHECK(outcome.records_trained == 400);
  CHECK(accepted.size() == 200);
  CHECK(std::ranges::all_of(accepted, [](const auto& entry) { return entry.second == 1; }));
}

TEST_CASE("a minibatch that is rejected too often fails the job, and is not dropped") {
  SimulatedJob rig("linear", 40,
                   async_job({"cluster.workers = 1", "train.max_staleness = 1",
                              "train.max_minibatch_retry_num = 6"}));
  int attempts = 0;
  rig.world.tap = [&](NodeId, NodeId, Message& message) {
    if (message.header.has_push() && message.header.push().step() == 5) {
      message.header.mutable_push()->set_gradient_version(0);
      ++attempts;
    }
    return true;
  };
  const Diagnostic error = rig.failure();
  CHECK(error.message == "worker 0: minibatch 5 was rejected as stale 7 times");
  CHECK(attempts == 7);
}

TEST_CASE("an async evaluation sees one version on every shard") {
  SimulatedJob rig("linear", 200,
                   async_job({"cluster.workers = 3", "cluster.servers = 2",
                              "evaluation.every_steps = 7", "data.validation = 'synthetic:20'"}));
  std::set<std::pair<NodeId, uint64_t>> scoring_pulls;
  std::set<int64_t> versions;
  rig.world.tap = [&](NodeId from, NodeId to, Message& message) {
    const wire::Envelope& header = message.header;
    if (header.pull().rule() == wire::Pull::FIXED) scoring_pulls.emplace(from, header.request());
    if (header.has_pulled() && scoring_pulls.contains({to, header.request()})) {
      versions.insert(header.pulled().shard_version());
    }
    return true;
  };
  rig.finish();
  CHECK(versions == std::set<int64_t>{7, 14, 21, 28, 35, 42, 49, 50});
}

}  // namespace edl::sim
