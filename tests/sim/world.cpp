#include "tests/sim/world.h"

#include <algorithm>
#include <cstring>
#include <list>
#include <stdexcept>

#include "core/job/schedule.h"
#include "core/master/master.h"
#include "core/server/server.h"
#include "core/worker/worker.h"

namespace edl::sim {
namespace {

/// Fills new memory with NaNs, so that uninitialised reads show.
class PoisoningAllocator final : public Allocator {
 public:
  Blob allocate(size_t bytes) override {
    Blob blob = heap_.allocate(bytes);
    std::memset(blob.data(), 0xFF, bytes);
    return blob;
  }

 private:
  HeapAllocator heap_;
};

/// Roughly how many minibatches the job trains on or scores.
int64_t minibatches_in_job(const Plan& plan) {
  const Schedule schedule(plan.job.train, plan.train.records);
  if (plan.job.data.follow) {  // Each step's records are scored too, and may end an epoch.
    const int64_t validation = plan.scoring_data ? plan.scoring_data->records : 0;
    return plan.job.train.max_steps.value() * ((2 * plan.job.train.grads_to_wait) + validation);
  }
  const int64_t trained = schedule.last_version() * schedule.max_minibatches_per_step();
  if (!plan.scoring_data) return trained;
  const int64_t evaluations =
      ceil_div(schedule.last_version(),
               plan.job.evaluation.every_steps.value_or(schedule.steps_per_epoch()));
  return trained +
         (evaluations * ceil_div(plan.scoring_data->records, plan.job.train.minibatch_size));
}

}  // namespace

struct World::Process {
  std::unique_ptr<Role> role;
  std::list<LongWork> work;  // Unfinished work. It refers to `role`, so it is destroyed first.
  Instant frozen_until{};
  Instant foreground_free{};
  Seconds slowness{};
};

World::World(const Plan& plan, test::MemoryFileSystem& files, NetworkConditions conditions,
             uint64_t seed)
    : engine_factories([&plan](NodeId) { return EngineFactories::of(plan); }),
      plan_(plan),
      files_(files),
      conditions_(std::move(conditions)),
      random_(RandomKey(seed).with("world")),
      run_(seed + 1),
      allocator_(std::make_unique<PoisoningAllocator>()),
      minibatches_(minibatches_in_job(plan)) {
  files_.make_folders(plan.checkpoints_folder());
  files_.set_gate([this](const test::FileChange& change) {
    if (changes_until_death_ && --*changes_until_death_ < 0) return false;
    return now_ >= disk_full_until_ || change.kind != test::FileChange::Kind::write;
  });
}

World::~World() { files_.set_gate({}); }

void World::at(Seconds time, std::function<void()> action) {
  agenda_.emplace(std::max(time, now_), std::move(action));
}

std::optional<Outcome> World::run() {
  SupervisorOptions options{.run = run_, .logs_folder = "logs"};
  for (const std::string& host : hosts()) options.hosts.push_back({.name = host});
  auto supervisor = std::make_unique<Supervisor>(plan_, files_, transcript, std::move(options));
  supervisor_ = supervisor.get();
  peers_[supervisor_node].set_kind(wire::SUPERVISOR);
  processes_[supervisor_node] = std::make_unique<Process>(Process{.role = std::move(supervisor)});
  to_process(supervisor_node, [this](Process& process) { process.role->start(now_); });
  tick(supervisor_node);
  for (const std::string& host : hosts()) report_host(host, "");

  while (supervisor_ != nullptr && !supervisor_->outcome()) {
    if (agenda_.empty() || now_ > deadline()) throw std::runtime_error("the job hangs");
    auto next = agenda_.extract(agenda_.begin());
    now_ = next.key();
    next.mapped()();
  }
  if (supervisor_ == nullptr) return std::nullopt;
  if (processes_.size() > 1) throw std::runtime_error("a process outlives the job");
  return supervisor_->outcome();
}

// Allows for a lone worker: each minibatch takes two pieces of work and two messages with tensors.
Instant World::deadline() const {
  return longest_job + (2 * minibatches_ * (worst_slowness_ + tensor_delay_));
}

void World::start(wire::Launch launch) {
  const NodeId node = node_of(launch.self());
  if (launch.has_hosted_shard()) {
    wire::Launch guest = launch;
    *guest.mutable_self() = launch.hosted_shard();
    guest.clear_hosted_shard();
    hosts_of_shards_[node_of(guest.self())] = node;
    start(std::move(guest));
  }
  launch.mutable_self()->set_endpoint(std::to_string(launch.self().node()));
  peers_[node] = launch.self();
  const RuntimeContext runtime{.plan = plan_,
                               .files = files_,
                               .allocator = *allocator_,
                               .log = log_,
                               .machine_bytes = conditions_.machine_bytes,
                               .sizes = conditions_.sizes};
  std::unique_ptr<Role> role;
  if (launch.self().kind() == wire::MASTER) {
    role = std::make_unique<Master>(launch, runtime, make_feed);
  } else if (launch.self().kind() != wire::WORKER) {
    role = std::make_unique<Server>(launch, runtime);
  } else {
    role = std::make_unique<Worker>(launch, runtime, engine_factories(node));
  }
  role->set_immediate_send(
      [this, node](NodeId to, Message message) { send(node, to, std::move(message)); });
  processes_[node] = std::make_unique<Process>(Process{.role = std::move(role)});
  at(now_ + random_.up_to(4 * conditions_.work), [this, node] {
    to_process(node, [this, node](Process& process) {
      process.role->start(now_);
      at(now_ + tick_interval, [this, node] { tick(node); });
    });
  });
}

void World::tick(NodeId node) {
  to_process(node, [this, node](Process& process) {
    process.role->tick(now_);
    at(now_ + tick_interval, [this, node] { tick(node); });
  });
}

void World::to_process(NodeId node, std::function<void(Process&)> event) {
  const auto found = processes_.find(node);
  if (found == processes_.end()) return;
  Process& process = *found->second;
  if (now_ < process.frozen_until) {
    at(process.frozen_until,
       [this, node, event = std::move(event)]() mutable { to_process(node, std::move(event)); });
    return;
  }
  event(process);
  carry_out(node, process);
}

void World::carry_out(NodeId node, Process& process) {
  Effects effects = process.role->take_effects();
  for (const NodeId victim : effects.kills) dismiss(victim);
  for (wire::Launch& launch : effects.starts) start(std::move(launch));
  for (const wire::Peer& peer : effects.connects) connections_.emplace(node, node_of(peer));
  for (auto& [to, message] : effects.sends) send(node, to, std::move(message));
  for (LongWork& work : effects.work) begin_work(node, process, std::move(work));
}

void World::send(NodeId from, NodeId to, Message message) {
  for (const wire::Peer& listed : message.header.directory().peers()) {
    peers_.at(node_of(listed)).set_kind(listed.kind());
  }
  if (!connections_.contains({from, to}) && !connections_.contains({to, from})) return;
  if (tap && !tap(from, to, message)) return;
  const auto cut = cut_until_.find({from, to});
  if ((cut != cut_until_.end() && now_ < cut->second) || random_.chance(conditions_.drop)) return;

  const bool is_delayed = now_ < tensor_delay_until_ && !message.frames.empty();
  const Instant leaves = is_delayed ? now_ + tensor_delay_ : now_;
  const auto deliver = [&](Message copy, bool straggles) {
    at(leaves + random_.up_to(straggles ? Seconds(1) : 2 * conditions_.latency),
       [this, to, copy = std::move(copy)]() mutable {
         to_process(to, [this, copy = std::move(copy)](Process& process) mutable {
           process.role->receive(now_, std::move(copy));
         });
       });
  };
  if (random_.chance(conditions_.repeat)) deliver(message, random_.chance(0.5));
  deliver(std::move(message), random_.chance(conditions_.straggle));
}

// The work is done at some moment between its start and its end, with other events on both sides.
void World::begin_work(NodeId node, Process& process, LongWork work) {
  const bool in_front = work.lane == LongWork::Lane::foreground;
  const Instant begins = in_front ? std::max(now_, process.foreground_free) : now_;
  const Instant done = begins + process.slowness + random_.up_to(conditions_.work);
  const Instant ends = done + random_.up_to((in_front ? 1 : 10) * conditions_.work);
  if (in_front) process.foreground_free = ends;

  const auto entry = process.work.insert(process.work.end(), std::move(work));
  const auto finish = [this, entry](Process& owner) {
    LongWork finished = std::move(*entry);
    owner.work.erase(entry);
    owner.role->finish(now_, std::move(finished));
  };
  const auto perform = [this, node, entry, ends, finish](Process&) {
    entry->perform();
    at(ends, [this, node, finish] { to_process(node, finish); });
  };
  at(done, [this, node, perform] { to_process(node, perform); });
}

std::vector<NodeId> World::live(wire::Kind kind) const {
  std::vector<NodeId> nodes;
  for (const auto& [node, process] : processes_) {
    if (peer(node).kind() == kind) nodes.push_back(node);
  }
  return nodes;
}

void World::remove(NodeId node) {
  for (LongWork& work : processes_.at(node)->work) {
    if (work.lane != LongWork::Lane::background || !work.run) continue;
    changes_until_death_ = random_.between(0, 30);
    work.perform();
    changes_until_death_.reset();
  }
  processes_.erase(node);
}

void World::kill(NodeId node) {
  if (hosts_of_shards_.contains(node)) node = hosts_of_shards_[node];
  if (!processes_.contains(node)) return;
  remove(node);
  for (const auto& [shard, host] : hosts_of_shards_) {
    if (host == node) remove(shard);
  }
  at(now_ + random_.up_to(10 * conditions_.latency), [this, node] {
    to_process(supervisor_node, [this, node](Process&) {
      supervisor_->process_ended(now_, node, {.cause = "was killed by SIGKILL"});
    });
  });
}

// On another host, a kill may not reach a server that is frozen or cut off before it has woken.
void World::dismiss(NodeId node) {
  constexpr Seconds longest_escape{6};
  constexpr Seconds longest_wake{0.5};
  if (!processes_.contains(node)) return;
  const Instant reachable =
      std::max(processes_.at(node)->frozen_until, cut_until_[{supervisor_node, node}]);
  if (peer(node).kind() != wire::SERVER || reachable <= now_) {
    kill(node);
    return;
  }
  at(std::min(reachable, now_ + longest_escape) + random_.up_to(longest_wake),
     [this, node] { kill(node); });
}

void World::report_host(const std::string& host, const std::string& problem) {
  to_process(supervisor_node,
             [this, host, problem](Process&) { supervisor_->host_changed(now_, host, problem); });
}

void World::lose_host(const std::string& host, Seconds time) {
  report_host(host, "it does not answer");
  for (const auto& [node, process] : peers_) {
    if (process.host() == host) kill(node);
  }
  at(now_ + time, [this, host] { report_host(host, ""); });
}

bool World::is_protected() const {
  if (supervisor_ == nullptr) return false;
  const wire::RunStatus now = status();
  return now.state() == "running" && now.unprotected().empty();
}

void World::kill_supervisor() {
  while (!processes_.empty()) remove(processes_.begin()->first);
  supervisor_ = nullptr;
}

void World::freeze(NodeId node, Seconds time) {
  Instant& until = processes_.at(node)->frozen_until;
  until = std::max(until, now_ + time);
}

void World::slow_down(NodeId node, Seconds extra) {
  processes_.at(node)->slowness = extra;
  worst_slowness_ = std::max(worst_slowness_, extra);
}

void World::slow_down_workers(Seconds extra) {
  for (const NodeId worker : live(wire::WORKER)) slow_down(worker, extra);
}

void World::delay_tensors(Seconds extra, Seconds time) {
  tensor_delay_ = extra;
  tensor_delay_until_ = now_ + time;
}

void World::cut(NodeId from, NodeId to, Seconds time) { cut_until_[{from, to}] = now_ + time; }

void World::fill_disk(Seconds time) { disk_full_until_ = now_ + time; }

void World::control(const wire::Control& control) {
  Message message;
  message.header.set_run(run_);
  *message.header.mutable_control() = control;
  to_process(supervisor_node,
             [this, message](Process& process) { process.role->receive(now_, message); });
}

void World::interrupt(int signal) {
  to_process(supervisor_node, [this, signal](Process&) { supervisor_->interrupt(now_, signal); });
}

}  // namespace edl::sim
