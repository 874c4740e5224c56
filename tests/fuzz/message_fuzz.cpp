// One message is read from its parts and handed to a master, a server and a worker in the middle of
// a job. The input is a byte for the mode, a byte for the moment, and the parts between separators.
#include <array>
#include <deque>
#include <stdexcept>

#include "core/job/planning.h"
#include "core/master/master.h"
#include "core/server/server.h"
#include "core/worker/worker.h"
#include "tests/fuzz/fuzz_target.h"
#include "tests/support/memory_file_system.h"
#include "tests/support/synthetic_plan.h"
#include "transport/framing.h"

namespace edl::fuzz {
namespace {

constexpr std::string_view part_separator = "\xFE|\xFD";
constexpr int most_turns = 256;
constexpr std::array supervised_kinds = {wire::MASTER, wire::SERVER, wire::WORKER};

constexpr std::string_view tiny_job = R"(name = "job"
model = { def = "deepfm_functional_api", params = "input_dim=9;embedding_dim=2;input_length=2;fc_unit=2" }
data = { train = "synthetic:7", validation = "synthetic:3" }
cluster = { workers = 1, threads = 1 }
train.minibatch_size = 2
)";

const Plan& plan_for(bool async) {
  static const std::array plans = {
      test::synthetic_plan(std::string(tiny_job)),
      test::synthetic_plan(std::string(tiny_job) + "train.mode = 'async'")};
  return plans.at(async ? 1 : 0);
}

/// A real master, server and worker, whose messages arrive in order. This class is the supervisor.
class TinyCluster {
 public:
  explicit TinyCluster(const Plan& plan) {
    files_.make_folders(plan.checkpoints_folder());
    const RuntimeContext runtime{.plan = plan, .files = files_, .allocator = heap_, .log = log_};
    Message directory;
    directory.header.mutable_directory()->set_revision(1);
    for (const wire::Kind kind : supervised_kinds) {
      wire::Launch launch;
      launch.set_shards(1);
      launch.mutable_self()->set_kind(kind);
      launch.mutable_self()->set_node(static_cast<uint64_t>(supervisor_node) + kind);
      *directory.header.mutable_directory()->add_peers() = launch.self();
      std::unique_ptr<Role>& role = roles_[node_of(launch.self())];
      if (kind == wire::MASTER) role = std::make_unique<Master>(launch, runtime);
      if (kind == wire::SERVER) role = std::make_unique<Server>(launch, runtime);
      if (kind == wire::WORKER) {
        role = std::make_unique<Worker>(launch, runtime, EngineFactories::of(plan));
      }
      role->start(now_);
    }
    for (const auto& [node, role] : roles_) messages_.emplace_back(node, directory);
  }

  [[nodiscard]] const Message* next() const {
    return messages_.empty() ? nullptr : &messages_.front().second;
  }
  [[nodiscard]] bool finished() const { return finished_; }

  /// Delivers the next message, or lets time pass when there is none.
  void take_turn() {
    if (messages_.empty()) {
      now_ += tick_interval;
      for (const auto& [node, role] : roles_) role->tick(now_);
    } else {
      roles_.at(messages_.front().first)->receive(now_, std::move(messages_.front().second));
      messages_.pop_front();
    }
    for (const auto& [node, role] : roles_) carry_out_effects(*role);
  }

  void hand_to_all(const Message& message) {
    for (const auto& [node, role] : roles_) role->receive(now_, message);
  }

 private:
  void carry_out_effects(Role& role) {
    for (int turn = 0; turn < most_turns; ++turn) {
      Effects effects = role.take_effects();
      for (auto& [to, message] : effects.sends) transport(to, std::move(message));
      if (effects.work.empty()) return;
      for (auto& work : effects.work) {
        work.perform();
        role.finish(now_, std::move(work));
      }
    }
  }

  void transport(NodeId to, Message message) {
    const wire::Failure& failure = message.header.heartbeat().failure();
    if (failure.code() == "exception") throw std::logic_error(failure.message());
    finished_ |= message.header.report().phase() == wire::Report::FINISHED;
    if (message.header.report().wants_answer()) {
      Message update;
      update.header.mutable_supervisor_update()->set_report_received(
          message.header.report().serial());
      messages_.emplace_back(message.sender(), std::move(update));
    }
    if (roles_.contains(to)) messages_.emplace_back(to, std::move(message));
  }

  test::MemoryFileSystem files_;
  HeapAllocator heap_;
  NullLogger log_;
  std::map<NodeId, std::unique_ptr<Role>> roles_;
  std::deque<std::pair<NodeId, Message>> messages_;
  Instant now_{};
  bool finished_ = false;
};

std::string input_of(bool async, int timestamp, const Message& message) {
  const Parts parts = to_parts(message);
  std::string input = {static_cast<char>(async), static_cast<char>(timestamp)};
  input += parts.header.at(0);
  for (const Blob& chunk : parts.chunks) {
    input.append(part_separator).append(chunk.as<char>().data(), chunk.size());
  }
  return input;
}

std::vector<std::string_view> parts_in(std::string_view bytes) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; end != std::string_view::npos;) {
    end = bytes.find(part_separator);
    parts.push_back(bytes.substr(0, end));
    if (end != std::string_view::npos) bytes.remove_prefix(end + part_separator.size());
  }
  return parts;
}

}  // namespace

/// Every message of an undisturbed job, just before it would arrive.
std::vector<std::string> seeds() {
  std::vector<std::string> inputs;
  for (const bool async : {false, true}) {
    TinyCluster cluster(plan_for(async));
    for (int turn = 0; !cluster.finished(); ++turn) {
      EDL_ASSERT(turn < most_turns);
      if (const Message* message = cluster.next())
        inputs.push_back(input_of(async, turn, *message));
      cluster.take_turn();
    }
  }
  return inputs;
}

void run(std::string_view bytes) {
  if (bytes.size() < 2) return;
  HeapAllocator heap;
  const std::optional<Message> message = from_parts(parts_in(bytes.substr(2)), heap);
  if (!message) return;

  TinyCluster cluster(plan_for(bytes[0] != 0));
  for (int turn = 0; turn < most_turns && !cluster.finished(); ++turn) {
    if (turn == static_cast<uint8_t>(bytes[1])) cluster.hand_to_all(*message);
    cluster.take_turn();
  }
}

}  // namespace edl::fuzz
