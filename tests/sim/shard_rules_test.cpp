// Tests that send messages directly to one server.
#include "core/job/schedule.h"
#include "core/server/server.h"
#include "tests/sim/simulated_job.h"

namespace edl::sim {
namespace {

/// A server of `linear` under SGD with a rate of 1. Tests observe its first weight.
class OneServer {
 public:
  explicit OneServer(std::vector<std::string> settings, BufferSizes sizes = {})
      : plan_(plan_of("linear", 400, with_defaults(std::move(settings)))),
        server_(launch(),
                {.plan = plan_, .files = files_, .allocator = heap_, .log = log_, .sizes = sizes}) {
    server_.start({});
    for (LongWork& work : server_.take_effects().work) {
      work.perform();
      server_.finish({}, std::move(work));
    }
    start_ = pull(wire::Pull::FIXED, 0).at(0).frames.at(0).as<float>()[0];
  }

  std::vector<Message> send(Message message) {
    message.header.set_request(++requests_);
    server_.receive({}, std::move(message));
    std::vector<Message> answers;
    for (auto& [to, answer] : server_.take_effects().sends) answers.push_back(std::move(answer));
    return answers;
  }

  std::vector<Message> pull(wire::Pull::Rule rule, int64_t version) {
    Message message;
    message.header.mutable_pull()->set_rule(rule);
    message.header.mutable_pull()->set_version(version);
    return send(std::move(message));
  }

  struct Pushing {
    int64_t step = 0;
    int64_t slot = 0;
    float gradient = 1;
    int64_t version = 0;
    int64_t records = 4;
    int64_t missing_floats = 0;
  };

  std::vector<Message> push(const Pushing& pushing) {
    Message message;
    wire::Push& header = *message.header.mutable_push();
    header.set_step(pushing.step);
    header.set_slot(pushing.slot);
    header.set_slots(Schedule(plan_.job.train, plan_.train.records).slots_in(pushing.step));
    header.set_gradient_version(pushing.version);
    header.set_records(pushing.records);
    header.set_weight(static_cast<double>(pushing.records));
    std::vector<float> dense(plan_.model.layout().size - pushing.missing_floats);
    dense[0] = pushing.gradient;
    const auto kept = std::make_shared<Blob>(heap_.copy_of(std::span(dense)));
    last_gradient_ = kept;
    message.frames = {Blob({kept, kept->data()}, kept->size()), {}, {}};
    return send(std::move(message));
  }

  wire::Pushed::Result push_result(const Pushing& pushing) {
    const std::vector<Message> answers = push(pushing);
    REQUIRE(answers.at(0).header.has_pushed());
    return answers[0].header.pushed().result();
  }

  [[nodiscard]] bool holds_last_gradient() const { return !last_gradient_.expired(); }

  /// How far the first weight has fallen from its initial value.
  double fall(const Message& pulled) const { return start_ - pulled.frames.at(0).as<float>()[0]; }
  double fall() { return fall(pull(wire::Pull::MINIMUM, 0).at(0)); }

 private:
  static std::vector<std::string> with_defaults(std::vector<std::string> settings) {
    settings.insert(settings.end(), {"train.minibatch_size = 4", "optimizer.name = 'sgd'",
                                     "optimizer.learning_rate = 1"});
    return settings;
  }

  static wire::Launch launch() {
    wire::Launch launch;
    launch.set_shards(1);
    return launch;
  }

  Plan plan_;
  test::MemoryFileSystem files_;
  HeapAllocator heap_;
  NullLogger log_;
  Server server_;
  uint64_t requests_ = 0;
  float start_ = 0;
  std::weak_ptr<Blob> last_gradient_;
};

wire::Pulled::Result result_of(const std::vector<Message>& answers) {
  return answers.at(0).header.pulled().result();
}

}  // namespace

TEST_CASE("a step waits for every slot, and weighs each by its records") {
  OneServer server({});
  server.push({.slot = 1, .gradient = 8, .records = 1});
  CHECK(server.fall() == 0);
  server.push({.slot = 0, .gradient = 3, .records = 4});
  CHECK(server.fall() == doctest::Approx(4));
}

TEST_CASE("slots are added in their own order, whatever the order in which they come") {
  for (const std::vector<int>& order : {std::vector{0, 1, 2}, {2, 0, 1}, {1, 2, 0}}) {
    OneServer server({"train.grads_to_wait = 3"});
    const std::vector<float> gradients = {1e10F, -1e10F, 3};
    for (const int slot : order) server.push({.slot = slot, .gradient = gradients[slot]});
    CHECK(server.fall() == doctest::Approx(1));
  }
}

TEST_CASE("a slot without records counts towards the step, and adds nothing") {
  OneServer server({});
  server.push({.slot = 0, .gradient = 100, .records = 0});
  server.push({.slot = 1, .gradient = 2});
  CHECK(server.fall() == doctest::Approx(2));

  server.push({.step = 1, .slot = 0, .records = 0});
  server.push({.step = 1, .slot = 1, .records = 0});
  CHECK(server.fall(server.pull(wire::Pull::FIXED, 2).at(0)) == doctest::Approx(2));
}

TEST_CASE("a push for a filled slot or a past step is acknowledged and dropped") {
  OneServer server({});
  CHECK(server.push_result({.slot = 0}) == wire::Pushed::ACCEPTED);
  CHECK(server.push_result({.slot = 0, .gradient = 100}) == wire::Pushed::REPEATED);
  CHECK(server.push_result({.slot = 1}) == wire::Pushed::ACCEPTED);
  CHECK(server.push_result({.slot = 1, .gradient = 100}) == wire::Pushed::REPEATED);
  CHECK(server.fall() == doctest::Approx(1));
}

TEST_CASE("a shard with no room puts off a slot that is out of order, but never the next one") {
  OneServer server({"train.grads_to_wait = 3"}, {.waiting_bytes = 0});
  CHECK(server.push({.slot = 2}).at(0).header.has_retry_later());
  CHECK(server.push_result({.slot = 0}) == wire::Pushed::ACCEPTED);
  CHECK(server.push({.slot = 2}).at(0).header.has_retry_later());
  CHECK(server.push_result({.slot = 1}) == wire::Pushed::ACCEPTED);
  CHECK(server.push_result({.slot = 2}) == wire::Pushed::ACCEPTED);
  CHECK(server.fall() == doctest::Approx(1));
}

TEST_CASE("a shard adds up a step's first slots as they come, and lets go of their buffers") {
  OneServer server({"train.grads_to_wait = 9"});
  server.push({.slot = 8});
  CHECK(server.holds_last_gradient());
  for (int64_t slot = 0; slot < 4; ++slot) server.push({.slot = slot});
  CHECK_FALSE(server.holds_last_gradient());
}

TEST_CASE("a push that does not fit the model is ignored") {
  OneServer server({"train.grads_to_wait = 1"});
  CHECK(server.push({.missing_floats = 1}).empty());
  CHECK(server.push({.slot = 1}).empty());
  CHECK(server.push({.slot = -1}).empty());
  CHECK(server.push({.step = 1}).empty());
  CHECK(server.fall() == 0);
}

TEST_CASE("a pull gets what its rule says") {
  OneServer server({"train.grads_to_wait = 1"});
  for (int64_t step = 0; step < 3; ++step) server.push({.step = step});

  SUBCASE("MINIMUM gets the current version, or an error for a future one") {
    CHECK(server.fall(server.pull(wire::Pull::MINIMUM, 1).at(0)) == doctest::Approx(3));
    CHECK(result_of(server.pull(wire::Pull::MINIMUM, 4)) == wire::Pulled::UNAVAILABLE);
  }
  SUBCASE("FIXED gets exactly its version, or an error that lists those in memory") {
    CHECK(server.fall(server.pull(wire::Pull::FIXED, 2).at(0)) == doctest::Approx(2));
    CHECK(result_of(server.pull(wire::Pull::FIXED, 4)) == wire::Pulled::UNAVAILABLE);
    const wire::Pulled gone = server.pull(wire::Pull::FIXED, 1).at(0).header.pulled();
    CHECK(gone.result() == wire::Pulled::UNAVAILABLE);
    CHECK(std::ranges::equal(gone.versions_in_memory(), std::vector{2, 3}));
  }
  SUBCASE("a step gets exactly its version, or is told that it is past, or waits") {
    CHECK(server.fall(server.pull(wire::Pull::STEP, 2).at(0)) == doctest::Approx(2));
    CHECK(result_of(server.pull(wire::Pull::STEP, 1)) == wire::Pulled::PAST);
    CHECK(server.pull(wire::Pull::STEP, 4).empty());
    CHECK(server.fall(server.push({.step = 3}).at(1)) == doctest::Approx(4));
  }
}

TEST_CASE("weights that have been served do not change with later steps") {
  OneServer server({"train.grads_to_wait = 1"});
  const Message served = server.pull(wire::Pull::STEP, 0).at(0);
  for (int64_t step = 0; step < 3; ++step) server.push({.step = step});
  CHECK(server.fall(served) == 0);
}

TEST_CASE("an async shard applies a minibatch at once, and only once") {
  OneServer server({"train.mode = 'async'"});
  for (const int64_t minibatch : {7, 0}) {
    CHECK(server.push_result({.step = minibatch}) == wire::Pushed::ACCEPTED);
    CHECK(server.push_result({.step = minibatch}) == wire::Pushed::REPEATED);
  }
  CHECK(server.fall() == doctest::Approx(2));
}

TEST_CASE("a stale push is rejected, unless it is a repeat") {
  OneServer server({"train.mode = 'async'", "train.max_staleness = 1"});
  CHECK(server.push_result({.step = 0, .version = 0}) == wire::Pushed::ACCEPTED);
  CHECK(server.push_result({.step = 1, .version = 0}) == wire::Pushed::ACCEPTED);
  CHECK(server.push_result({.step = 2, .version = 0}) == wire::Pushed::STALE);
  CHECK(server.push_result({.step = 1, .version = 0}) == wire::Pushed::REPEATED);
  CHECK(server.push_result({.step = 2, .version = 1}) == wire::Pushed::ACCEPTED);
}

TEST_CASE("staleness modulation divides the rate by the gradient's age") {
  OneServer server({"train.mode = 'async'", "train.lr_staleness_modulation = true"});
  for (int64_t step = 0; step < 4; ++step) server.push({.step = step, .version = 0});
  CHECK(server.fall() == doctest::Approx(1 + 1 + (1.0 / 2) + (1.0 / 3)));
}

}  // namespace edl::sim
