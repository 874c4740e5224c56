#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/master/straggler_backoff.h"
#include "core/runtime/role.h"
#include "core/runtime/silence_timer.h"

namespace edl {

/// The master's view of the workers: who can be given work, and what each has been given.
class WorkerPool {
 public:
  WorkerPool(Outbox& outbox, Seconds timeout) : outbox_(outbox), timeout_(timeout) {}

  /// `hosts` maps each live worker to its host. Any other worker is forgotten.
  void update_peers(const std::map<NodeId, std::string>& hosts);
  /// Returns false for a status from an unknown worker, or one no newer than that worker's last.
  bool take_status(NodeId node, const wire::WorkerStatus& status);
  /// Called at a fixed interval. Notices stragglers, and repeats unconfirmed assignments.
  void tick();
  /// Called when a step is applied or a minibatch is scored for the first time.
  void note_progress() { straggler_backoff_.note_progress(); }

  /// The workers to give work to, the longest-serving first. A straggler is left out for a while,
  /// unless no other worker is ready. The active workers then compute the straggler's work too, and
  /// whichever result arrives first counts.
  [[nodiscard]] const std::vector<NodeId>& active_workers() const { return active_workers_; }
  /// Rises whenever `active_workers` changes.
  [[nodiscard]] uint64_t active_revision() const { return active_revision_; }

  /// The active workers, with the hosts taking turns, so that the first few cover the most hosts.
  [[nodiscard]] std::vector<NodeId> active_workers_across_hosts() const;
  /// Divides each host's cores among its workers in `busy`. If fewer than `at_once`, the most that
  /// can work at a time, are busy, cores are reserved for those that are starting or straggling.
  /// Otherwise the busy workers would be so fast that every newcomer would look like a straggler.
  [[nodiscard]] std::vector<wire::CoreShare> core_shares(const std::vector<NodeId>& busy,
                                                         int64_t at_once) const;

  /// Workers that have been silent or stuck for so long that they should be replaced.
  [[nodiscard]] std::vector<NodeId> lost() const;

  /// The longest that any worker has spent on its first minibatch so far, or zero once any worker
  /// has finished a minibatch.
  [[nodiscard]] Seconds first_minibatch_time() const;

  /// How long the quickest worker takes for a minibatch, or zero until a minibatch has finished.
  [[nodiscard]] Seconds quickest_minibatch_time() const { return typical_time_; }

  /// Sends the assignment, and repeats it until the worker confirms it. Ignores a departed worker.
  /// Unless the assignment says otherwise, all the workers of a host divide its cores.
  void assign(NodeId node, wire::Assignment assignment);
  void assign_nothing_to_all();
  /// Makes later assignments read `segment`. A segment is a group of data files, and files that are
  /// added to a run form new ones. With none set, assignments read the run's original data.
  void set_segment(std::optional<wire::Segment> segment) { segment_ = std::move(segment); }

  /// The worker's last status, or null if that predates its present assignment.
  [[nodiscard]] const wire::WorkerStatus* current_status(NodeId node) const;

 private:
  struct Entry {
    std::string host;
    wire::CoreShare cores;  // The worker's share of its host's cores if all workers there are busy.
    wire::WorkerStatus status;
    wire::Assignment assignment;
    bool sent_this_tick = false;
    SilenceTimer silence;
    bool straggles = false;
    int64_t excluded_ticks = 0;        // Ticks until a straggler is given work again.
    int64_t next_exclusion_ticks = 0;  // An exclusion's length, which grows with each relapse.
    int64_t good_ticks = 0;            // Ticks without straggling since the last exclusion ended.
  };

  /// True when the worker has begun to straggle.
  bool update_straggler_state(Entry& entry) const;
  void choose_active_workers();
  void send_assignment(NodeId node, Entry& entry);

  Outbox& outbox_;
  Seconds timeout_;
  std::map<NodeId, Entry> entries_;
  std::vector<NodeId> active_workers_;
  uint64_t active_revision_ = 0;
  Seconds typical_time_{};  // The quickest worker's typical time for a minibatch.
  StragglerBackoff straggler_backoff_;
  std::optional<wire::Segment> segment_;
};

}  // namespace edl
