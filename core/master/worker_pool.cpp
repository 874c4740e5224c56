// The master's view of the workers: which can be given work, and what each has been assigned.
// Each new assignment has a higher `revision`, which the worker confirms in its status.
#include "core/master/worker_pool.h"

#include <algorithm>
#include <optional>
#include <set>

namespace edl {
namespace {

constexpr Seconds shortest_straggler_timeout{0.2};
// A busy worker straggles, or is stuck, after these multiples of the typical minibatch time.
constexpr double straggler_factor = 4;
constexpr double stuck_factor = 20;

// A worker that keeps straggling is excluded for longer each time, until it keeps up for a while.
constexpr int64_t longest_exclusion_ticks = 128;
constexpr int64_t ticks_to_reset_exclusion = 200;

}  // namespace

void WorkerPool::update_peers(const std::map<NodeId, std::string>& hosts) {
  std::erase_if(entries_, [&](const auto& entry) { return !hosts.contains(entry.first); });
  // A host's cores are split into `cores.workers` shares, and a worker gets share `cores.rank`.
  std::map<std::string, uint32_t> workers_on_host;
  for (const auto& [node, host] : hosts) {
    entries_[node].host = host;
    entries_[node].cores.set_rank(workers_on_host[host]++);
  }
  for (auto& [node, entry] : entries_) entry.cores.set_workers(workers_on_host[entry.host]);
  choose_active_workers();
}

// Returns false if the worker is unknown, or the status is no newer than its last.
bool WorkerPool::take_status(NodeId node, const wire::WorkerStatus& status) {
  const auto found = entries_.find(node);
  if (found == entries_.end() || status.serial() <= found->second.status.serial()) return false;
  Entry& entry = found->second;
  const bool became_ready = status.ready() && !entry.status.ready();
  // A worker that never confirms a newer assignment cannot hear the master, so it counts as silent.
  if (status.revision() == entry.assignment.revision() ||
      status.revision() > entry.status.revision()) {
    entry.silence.reset();
  }
  entry.status = status;
  if (typical_time_ == Seconds::zero()) typical_time_ = Seconds(status.typical_seconds());
  if (became_ready) choose_active_workers();
  return true;
}

void WorkerPool::tick() {
  std::optional<Seconds> quickest;
  for (const auto& [node, entry] : entries_) {
    const Seconds time(entry.status.typical_seconds());
    if (time > Seconds::zero()) quickest = std::min(time, quickest.value_or(time));
  }
  // The typical minibatch time is kept when the workers that measured it are gone, so that a
  // replacement that hangs on its first minibatch is still noticed.
  typical_time_ = quickest.value_or(typical_time_);
  bool has_new_straggler = false;
  for (auto& [node, entry] : entries_) {
    entry.silence.tick();
    has_new_straggler |= update_straggler_state(entry);
    const bool unconfirmed = entry.status.revision() < entry.assignment.revision();
    if (unconfirmed && !entry.sent_this_tick) send_assignment(node, entry);
    entry.sent_this_tick = false;
  }
  straggler_backoff_.tick(has_new_straggler);
  choose_active_workers();
}

bool WorkerPool::update_straggler_state(Entry& entry) const {
  if (!entry.status.ready()) return false;
  const bool was_straggling = entry.straggles;
  // The timeout grows while workers keep straggling and the job makes no progress, so that work
  // that is slow on every worker can still finish.
  const double backoff = was_straggling ? 1 : straggler_backoff_.factor();
  const Seconds busy(entry.status.busy_seconds());
  const bool slow =
      typical_time_ > Seconds::zero() &&
      busy > backoff * std::max(shortest_straggler_timeout, straggler_factor * typical_time_);
  entry.straggles = slow || entry.silence.time() > backoff * shortest_straggler_timeout;
  if (entry.straggles) {
    if (entry.excluded_ticks == 0) {
      entry.next_exclusion_ticks =
          std::min((2 * entry.next_exclusion_ticks) + 2, longest_exclusion_ticks);
    }
    entry.excluded_ticks = entry.next_exclusion_ticks;
    entry.good_ticks = 0;
  } else if (entry.excluded_ticks > 0) {
    --entry.excluded_ticks;
  } else if (++entry.good_ticks >= ticks_to_reset_exclusion) {
    entry.next_exclusion_ticks = 0;
  }
  return entry.straggles && !was_straggling;
}

void WorkerPool::choose_active_workers() {
  std::set<NodeId> fit;        // Fit to be given work.
  std::set<NodeId> recovered;  // No longer straggling, though perhaps still excluded.
  std::set<NodeId> ready;
  for (const auto& [node, entry] : entries_) {
    if (!entry.status.ready()) continue;
    ready.insert(node);
    if (entry.excluded_ticks == 0) fit.insert(node);
    if (entry.excluded_ticks < entry.next_exclusion_ticks) recovered.insert(node);
  }
  if (fit.empty()) fit = std::move(recovered.empty() ? ready : recovered);

  std::vector<NodeId> active_workers;
  for (const NodeId node : active_workers_) {
    if (fit.erase(node) > 0) active_workers.push_back(node);
  }
  active_workers.insert(active_workers.end(), fit.begin(), fit.end());
  if (active_workers == active_workers_) return;
  active_workers_ = std::move(active_workers);
  ++active_revision_;  // Lets the master see that the active workers have changed.
}

// Orders the active workers round-robin by host, so that the first few cover the most hosts.
std::vector<NodeId> WorkerPool::active_workers_across_hosts() const {
  std::map<std::string, int64_t> per_host;
  std::map<NodeId, int64_t> turns;
  for (const NodeId node : active_workers_) turns[node] = per_host[entries_.at(node).host]++;
  std::vector<NodeId> workers = active_workers_;
  std::ranges::stable_sort(workers, {}, [&](NodeId node) { return turns.at(node); });
  return workers;
}

// Each `busy` worker's share of its host's cores. Up to `at_once` workers can be busy, and while
// fewer are, cores are kept free for the workers that may join them.
std::vector<wire::CoreShare> WorkerPool::core_shares(const std::vector<NodeId>& busy,
                                                     int64_t at_once) const {
  std::map<std::string, uint32_t> per_host;
  std::vector<wire::CoreShare> shares;
  for (const NodeId node : busy) shares.emplace_back().set_rank(per_host[entries_.at(node).host]++);
  const auto vacancies = static_cast<uint32_t>(at_once - std::ssize(busy));
  for (size_t i = 0; i < busy.size(); ++i) {
    const Entry& entry = entries_.at(busy[i]);
    shares[i].set_workers(std::min(entry.cores.workers(), per_host[entry.host] + vacancies));
  }
  return shares;
}

std::vector<NodeId> WorkerPool::lost() const {
  // A busy worker gets at least twice the silence timeout, so that a silent server is blamed before
  // the workers that wait for it.
  const Seconds stuck = std::max(2 * timeout_, stuck_factor * typical_time_);
  std::vector<NodeId> lost;
  for (const auto& [node, entry] : entries_) {
    const bool is_stuck =
        typical_time_ > Seconds::zero() && Seconds(entry.status.busy_seconds()) > stuck;
    if (is_stuck || entry.silence.exceeds(timeout_)) lost.push_back(node);
  }
  return lost;
}

// The longest that a worker has spent on its first minibatch so far. Zero once any is finished.
Seconds WorkerPool::first_minibatch_time() const {
  Seconds longest{};
  if (typical_time_ > Seconds::zero()) return longest;
  for (const auto& [node, entry] : entries_) {
    longest = std::max(longest, Seconds(entry.status.busy_seconds()));
  }
  return longest;
}

void WorkerPool::assign(NodeId node, wire::Assignment assignment) {
  const auto found = entries_.find(node);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  const bool has_work = assignment.work_case() != wire::Assignment::WORK_NOT_SET;
  if (has_work && !assignment.has_cores()) *assignment.mutable_cores() = entry.cores;
  // A segment is the group of data files that is being trained on.
  if (has_work && segment_) *assignment.mutable_segment() = *segment_;
  assignment.set_revision(entry.assignment.revision());
  if (assignment.SerializeAsString() == entry.assignment.SerializeAsString()) return;
  assignment.set_revision(assignment.revision() + 1);
  entry.assignment = std::move(assignment);
  send_assignment(node, entry);
}

void WorkerPool::assign_nothing_to_all() {
  for (const auto& [node, entry] : entries_) assign(node, {});
}

void WorkerPool::send_assignment(NodeId node, Entry& entry) {
  Message message;
  *message.header.mutable_assignment() = entry.assignment;
  outbox_.send(node, std::move(message));
  entry.sent_this_tick = true;
}

// Null if the worker's last status predates its present assignment.
const wire::WorkerStatus* WorkerPool::current_status(NodeId node) const {
  const auto found = entries_.find(node);
  if (found == entries_.end()) return nullptr;
  const Entry& entry = found->second;
  return entry.status.revision() == entry.assignment.revision() ? &entry.status : nullptr;
}

}  // namespace edl
