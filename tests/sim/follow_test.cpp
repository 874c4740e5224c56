// Jobs that follow a folder, in which files of synthetic records appear at random times.
#include <map>
#include <set>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/checkpoint/catalog.h"
#include "core/job/schedule.h"
#include "core/job/segment_log.h"
#include "core/supervisor/starting_point.h"
#include "tests/sim/fault_injector.h"
#include "tests/sim/scenario.h"
#include "tests/sim/simulated_job.h"

namespace edl::sim {
namespace {

struct Arrival {
  Segment segment;
  Seconds time{};
};

Segment file_of(int64_t number, int64_t records) {
  const std::string name = std::to_string(number);
  return {.records = records, .fingerprint = name, .files = {{.name = name}}};
}

/// Gives the files that have arrived, by name. So their order depends on when it looks.
class SimulatedFeed final : public SegmentFeed {
 public:
  SimulatedFeed(const std::vector<Arrival>& arrivals, std::span<const Segment> recorded,
                Seconds earlier)
      : arrivals_(arrivals), earlier_(earlier) {
    for (const Segment& segment : recorded) taken_.insert(segment.fingerprint);
  }

  void look(double now) override { now_ = earlier_ + Seconds(now); }
  [[nodiscard]] bool has_settled() const override { return true; }
  void release(const Segment& /*segment*/) override {}

  std::optional<Segment> take() override {
    for (const auto& [segment, time] : arrivals_) {
      if (time <= now_ && taken_.insert(segment.fingerprint).second) return segment;
    }
    return std::nullopt;
  }

 private:
  const std::vector<Arrival>& arrivals_;
  Seconds earlier_;
  Seconds now_{};
  std::set<std::string> taken_;
};

/// A followed run over any number of commands. It ends once it has trained on every file. Its user
/// deletes the files that have been trained on whenever the job says that it waits.
struct FollowedRun {
  FollowedRun(Plan unfollowed, std::vector<Arrival> later)
      : plan(std::move(unfollowed)), arrivals(std::move(later)) {
    plan.job.data.follow = true;
    plan.job.train.epochs = 1;
    plan.job.train.steps_per_epoch = -1;
    plan.job.train.max_steps.reset();
    plan.segments = {file_of(0, plan.train.records)};
    int64_t steps = Schedule(plan.job.train, plan.train.records).last_version();
    for (const Arrival& file : arrivals) {
      steps += Schedule(plan.job.train, file.segment.records).last_version();
    }
    plan.job.train.max_steps = steps;
  }

  void attach(World& world) {
    world.make_feed = [this](const Plan&, std::span<const Segment> recorded, int) {
      return std::make_unique<SimulatedFeed>(arrivals, recorded, earlier);
    };
    world.engine_factories = [this](NodeId) {
      EngineFactories parts = EngineFactories::of(plan);
      parts.open_data = [this](const PreparedData& data, const ReadOptions& read) {
        if (deleted.contains(data.fingerprint) && !may_fall_back()) throw IoError("no such file");
        return open_simulated(plan, data, read);
      };
      return parts;
    };
    world.tap = [this](NodeId, NodeId, Message& message) {
      watch(message.header);
      return true;
    };
  }

  void watch(const wire::Envelope& header) {
    const wire::Assignment& assignment = header.assignment();
    if (assignment.has_steps() || assignment.has_training()) {
      const wire::Segment& segment = assignment.segment();
      files_by_version[segment.first_version()].insert(segment.fingerprint());
    }
    if (header.report().phase() != wire::Report::WAITING || may_fall_back()) return;
    if (std::exchange(waited_at, header.report().version()) == header.report().version()) return;
    const TrainingState saved = newest_state();
    waited_unsaved |= saved.version != waited_at;
    for (const Segment& segment : saved.segments) deleted.insert(segment.fingerprint);
  }

  TrainingState newest_state() {
    return open_checkpoint(files, last_checkpoint(files)).manifest.state;
  }

  /// The plan of a replay of the recorded segments up to `version`.
  Plan replay(int64_t version) {
    Plan replayed = plan;
    replayed.segments = newest_state().segments;
    replayed.job.train.max_steps = version;
    return replayed;
  }

  Plan plan;
  std::vector<Arrival> arrivals;
  test::MemoryFileSystem files;
  Seconds earlier{};  // The time that earlier commands took.
  std::function<bool()> may_fall_back = [] { return false; };

  std::map<int64_t, std::set<std::string>> files_by_version;  // Those that steps were leased on.
  std::set<std::string> deleted;
  int64_t waited_at = -1;
  bool waited_unsaved = false;
};

void check_scores(FollowedRun& run, const std::vector<Segment>& segments) {
  std::map<int64_t, nlohmann::json> scores;
  for (const std::string& line : standing_events(run.files, "evaluation")) {
    const auto event = nlohmann::json::parse(line);
    if (event.contains("segment")) scores[event["version"]] = event;
  }
  REQUIRE(scores.size() == segments.size() - 1);
  for (const Segment& segment : std::span(segments).subspan(1)) {
    REQUIRE(scores[segment.first_version]["records"] == segment.records);
  }
  if (run.plan.job.train.is_async()) return;
  const Segment& last = segments.back();
  Plan before = run.replay(last.first_version);
  before.scoring_data = PreparedData{.records = last.records, .fingerprint = last.fingerprint};
  const std::optional<double> loss = evaluate_serially(before, train_serially(before)).at(0).second;
  REQUIRE(scores[last.first_version]["metrics"]["loss"] == loss.value());
}

void check_followed_result(FollowedRun& run, const Outcome& outcome, bool harmed_disk) {
  const std::vector<Segment> segments = run.newest_state().segments;
  std::set<std::string> names;
  int64_t records = 0;
  for (const Segment& segment : segments) {
    names.insert(segment.files.at(0).name);
    records += segment.records;
  }
  REQUIRE(segments.size() == 1 + run.arrivals.size());
  REQUIRE(names.size() == segments.size());
  REQUIRE(outcome.records_trained == records);
  REQUIRE_FALSE(run.waited_unsaved);
  if (!run.plan.job.train.is_async()) {
    const Plan replay = run.replay(outcome.model_version);
    REQUIRE(difference(replay, train_serially(replay), run.files, last_checkpoint(run.files)) ==
            "");
  }
  if (harmed_disk) return;
  for (const auto& [version, files] : run.files_by_version) REQUIRE(files.size() == 1);
  check_scores(run, segments);
}

void play_followed(uint64_t seed) {
  constexpr int most_commands = 20;
  std::string story;
  INFO(story);
  SeededRandom random(RandomKey(seed).with("follow"));
  Plan plan = random_plan(random, story);
  const NetworkConditions conditions = random_network(random);
  std::vector<Arrival> arrivals(random.between(1, 5));
  for (int64_t number = 0; Arrival & file : arrivals) {
    file = {.segment = file_of(++number, random.between(1, 8 * plan.job.train.minibatch_size)),
            .time = random.up_to(200 * conditions.work)};
  }
  FollowedRun run(std::move(plan), std::move(arrivals));
  FaultInjector injector(random, run.files, story);
  run.may_fall_back = [&] { return injector.harmed_disk(); };
  for (int command = 0; command < most_commands; ++command) {
    World world(run.plan, run.files, conditions, (seed * most_commands) + command);
    run.attach(world);
    injector.plan(world, conditions, command == 0 ? 8 : 4);
    const std::optional<Outcome> outcome = world.run();
    run.earlier += world.now();
    if (outcome && outcome->error) REQUIRE_MESSAGE(injector.harmed_disk(), outcome->error->message);
    if (outcome && outcome->status == Outcome::Status::finished) {
      check_followed_result(run, *outcome, injector.harmed_disk());
      return;
    }
    if (outcome && outcome->error && outcome->error->code == no_whole_checkpoint_code) {
      run.files.set_gate({});
      run.files.remove(run.plan.checkpoints_folder());
      story += "the checkpoints are removed; ";
    }
    story += "--resume\n";
  }
  FAIL("resuming never finishes the job");
}

FollowedRun three_files(Seconds second, Seconds third) {
  return {
      plan_of("linear", 40, {"train.minibatch_size = 4", "cluster.workers = 2"}),
      {{.segment = file_of(1, 30), .time = second}, {.segment = file_of(2, 50), .time = third}}};
}

}  // namespace

TEST_CASE("followed jobs under random faults end with the weights of a replay") {
  for (const uint64_t seed : seeds_to_run(200)) {
    INFO("replay with EDL_SIM_SEED=", seed, " EDL_SIM_SEEDS=1 build/tests/test_sim");
    play_followed(seed);
  }
}

TEST_CASE("a segment keeps its place when the server dies before a checkpoint has it") {
  // File 2 comes first, and a new master that looked for itself would begin with file 1.
  FollowedRun run = three_files(Seconds(2), Seconds(0));
  World world(run.plan, run.files, {}, 0);
  run.attach(world);
  bool killed = false;
  world.tap = [&](NodeId, NodeId, Message& message) {
    run.watch(message.header);
    if (run.files_by_version.size() == 2 && !std::exchange(killed, true)) {
      world.at(world.now(), [&world] {
        world.kill(world.live(wire::SERVER).at(0));
        world.freeze(supervisor_node, Seconds(3));
      });
    }
    return true;
  };

  const Outcome outcome = world.run().value();

  CHECK(outcome.restarts.server == 1);
  CHECK(run.newest_state().segments.at(1).fingerprint == "2");
  check_followed_result(run, outcome, /*harmed_disk=*/false);
}

TEST_CASE("a new master logs the segment that the last one was admitting") {
  FollowedRun run = three_files(Seconds(0), Seconds(5));
  World world(run.plan, run.files, {}, 0);
  run.attach(world);
  std::optional<size_t> logged_at_first_lease;
  bool killed = false;
  world.tap = [&](NodeId from, NodeId, Message& message) {
    run.watch(message.header);
    if (message.header.report().state().stage() == wire::MasterState::ADMITTING &&
        !std::exchange(killed, true)) {
      world.freeze(from, Seconds(1));
      world.at(world.now() + Seconds(0.1), [&, from] {
        world.kill(from);
        write_segment_log(run.files, run.plan.run_folder, run.plan.segments);
      });
    }
    if (run.files_by_version.size() == 2 && !logged_at_first_lease) {
      logged_at_first_lease = read_segment_log(run.files, run.plan.run_folder).size();
    }
    return true;
  };

  const Outcome outcome = world.run().value();

  CHECK(outcome.restarts.master == 1);
  CHECK(logged_at_first_lease == 2);
  check_followed_result(run, outcome, /*harmed_disk=*/false);
}

TEST_CASE("no file is trained on twice when the log lags behind the checkpoint") {
  FollowedRun run = three_files(Seconds(0), Seconds(10));
  World world(run.plan, run.files, {}, 0);
  run.attach(world);
  world.at(Seconds(4), [&] {
    write_segment_log(run.files, run.plan.run_folder, run.plan.segments);
    world.kill(world.live(wire::SERVER).at(0));
  });

  const Outcome outcome = world.run().value();

  CHECK(outcome.restarts.server == 1);
  check_followed_result(run, outcome, /*harmed_disk=*/false);
}

TEST_CASE("a job that waits for files is checkpointed, and stops when asked") {
  FollowedRun run = three_files(Seconds(0), World::longest_job);
  World world(run.plan, run.files, {}, 0);
  run.attach(world);
  wire::Control stop;
  stop.set_stop(true);
  world.at(Seconds(4), [&] {
    CHECK(run.deleted == std::set<std::string>{"0", "1"});
    world.control(stop);
  });

  const Outcome outcome = world.run().value();

  CHECK(outcome.status == Outcome::Status::stopped);
  CHECK(outcome.records_trained == 70);
  CHECK_FALSE(run.waited_unsaved);
}

TEST_CASE("a job that waits for files for long may lose any number of processes") {
  FollowedRun run = three_files(Seconds(0), Seconds(300));
  run.plan.job.cluster.max_restarts = 1;
  World world(run.plan, run.files, {}, 0);
  run.attach(world);
  for (const double time : {70, 140, 210}) {
    world.at(Seconds(time), [&] { world.kill(world.live(wire::MASTER).at(0)); });
  }

  const Outcome outcome = world.run().value();

  CHECK(outcome.restarts.master == 3);
  check_followed_result(run, outcome, /*harmed_disk=*/false);
}

TEST_CASE("a worker tries a second time to open a segment that its disk shows late") {
  FollowedRun run = three_files(Seconds(0), Seconds(0));
  run.deleted = {"2"};
  World world(run.plan, run.files, {}, 0);
  run.attach(world);
  world.at(Seconds(8), [&] { run.deleted.clear(); });

  const Outcome outcome = world.run().value();

  REQUIRE(outcome.status == Outcome::Status::finished);
  check_followed_result(run, outcome, /*harmed_disk=*/false);
}

}  // namespace edl::sim
