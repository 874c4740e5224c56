#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/runtime/supervised_role.h"
#include "core/worker/assigned_segment.h"
#include "core/worker/engine.h"
#include "core/worker/exchange.h"
#include "core/worker/step_timer.h"

namespace edl {

/// A minibatch to work on, and the weights to do it with.
struct MinibatchTask {
  Engine::Source source = Engine::Source::training;
  MinibatchNumber number;
  MinibatchNumber next;       // The minibatch that will probably follow, for reading ahead.
  wire::Pull pull;            // The request for weights, sent to each shard (parameter server).
  std::optional<Blob> dense;  // The non-embedding weights, or empty if they must be pulled.
};

/// The shards' answers to the pulls of a MinibatchTask.
struct Fetched {
  /// Whether every shard had the requested version of the weights. If not, `weights` is empty.
  bool served = true;
  bool has_gradient_already = false;    // Every shard already has this minibatch's gradient.
  std::vector<int64_t> shard_versions;  // Empty when the dense weights were not pulled.
  int64_t highest_version = 0;          // The newest model version that any shard reported.
  Weights weights;
};

/// The stages that every minibatch goes through on a worker: it is read while its weights are
/// pulled, then computed, and its gradient is pushed while the next is read. The slow stages run as
/// LongWork, that is, outside the worker's event handlers.
class MinibatchPipeline {
 public:
  MinibatchPipeline(const RuntimeContext& runtime, const wire::Launch& launch, const ShardMap& map,
                    Outbox& outbox);

  /// Opens the data and builds the model, as LongWork. `changed` is called after every LongWork.
  void set_up(EngineFactories factories, std::function<void()> changed);
  /// `nearby` says, per shard, whether its server is on this host. LongWork reads the list of
  /// servers, so this must not be called while `working()`.
  void update_peers(std::vector<NodeId> servers, const std::vector<bool>& nearby);
  /// A gradient that is being computed for an earlier master will not be pushed.
  void set_master(NodeId master) { master_ = master; }
  /// Sets the number of compute threads, from the next minibatch on, to the worker's share of the
  /// host's cores. `cluster.threads` overrides the share.
  void take_cores(const wire::CoreShare& share);
  /// The worker's assigned segment: a set of data files that are imported and trained on together.
  [[nodiscard]] AssignedSegment& assigned_segment() { return assigned_; }
  /// Begins to open the assigned segment, as LongWork, unless it failed and no retry is due yet.
  void open_segment();
  [[nodiscard]] bool ready() const { return engine_ && !links_.servers.empty(); }

  /// Whether LongWork is running. If so, `fetch`, `train` and `score` must not be called.
  [[nodiscard]] bool working() const { return working_; }

  [[nodiscard]] bool fetching() const { return task_.has_value(); }
  /// Begins to read the minibatch and to pull its weights.
  void fetch(MinibatchTask task);
  /// Ends the fetch, once the minibatch is read and all shards have answered.
  [[nodiscard]] std::optional<Fetched> take_fetched();
  void abandon_fetch();

  /// `version` is the number of steps that `weights` were trained for. It is used only in the error
  /// message for a loss or gradient that is not finite.
  void train(Weights weights, int64_t version, std::function<void(MinibatchGradient)> then);
  /// How many minibatches of candidate items a retrieval model must score first in an evaluation.
  [[nodiscard]] int64_t item_minibatches() const { return engine_->item_minibatches(); }
  void score(const Weights& weights, std::function<void(wire::MinibatchScores)> then);

  /// `slot` is the minibatch's index among those of training step `step`. `versions` has, per
  /// shard, the version of the weights behind the gradient. It is empty in synchronous training.
  void push(const MinibatchGradient& gradient, int64_t step, int64_t slot,
            std::span<const int64_t> versions);
  [[nodiscard]] Exchange& pushes() { return push_; }

  void take_answer(Message& answer);
  void tick();
  /// Called when the worker has done all that it can for now, so that a profile counts idle time.
  void note_idle();

  /// The time spent on the present LongWork, or on waiting for shards that do not answer. Waiting
  /// for other workers does not count.
  [[nodiscard]] Seconds busy_time() const;
  /// The time taken to read and compute a recent minibatch, by which stragglers are judged.
  [[nodiscard]] Seconds typical_minibatch_time() const { return typical_time_; }
  /// Whether some shard has ignored all requests for twice `cluster.worker_timeout_seconds`, or for
  /// longer if minibatches are slow. Sending a new request does not restart the wait.
  [[nodiscard]] bool is_cut_off() const { return is_cut_off_; }
  /// The servers that have ignored all requests for `cluster.worker_timeout_seconds`.
  [[nodiscard]] std::vector<NodeId> silent_servers() const;

 private:
  /// Runs `work` as LongWork, and afterwards `then` as an event handler.
  void run(std::function<void()> work, std::function<void()> then);
  void count_unanswered_ticks();
  void pull_dense(const wire::Pull& pull);
  void pull_rows(const wire::Pull& pull);
  [[nodiscard]] Blob join_dense();

  RuntimeContext runtime_;
  const ShardMap& shard_map_;
  ShardLinks links_;  // Each shard's server, and the outbox through which to reach it.
  // Each Exchange is one request to all shards: for dense weights, for embedding rows, or a push.
  Exchange dense_;
  Exchange rows_;
  Exchange push_;
  /// Sends finished parts of a gradient while the backward pass still runs. Null if not in use.
  std::unique_ptr<GradientPartSender> early_;

  std::unique_ptr<Engine> engine_;      // Reads minibatches and runs the model on them.
  std::function<void()> on_work_done_;  // Called whenever LongWork ends.
  std::optional<MinibatchTask> task_;

  NodeId master_{};
  NodeId trained_for_{};  // The master under which the last gradient was begun.
  AssignedSegment assigned_;
  bool opening_ = false;  // Whether LongWork is opening the assigned segment.

  std::optional<StepTimer> timer_;  // Only when the job is profiled.
  StepTimer::Interval last_work_;   // If `timer_` is set, each LongWork writes its times here.

  int threads_ = 0;  // 0 until `take_cores` is first called.
  bool working_ = false;
  int64_t working_ticks_ = 0;
  Seconds load_time_{};
  Seconds typical_time_{};

  std::vector<int64_t> unanswered_ticks_;  // Per shard: ticks spent waiting since it answered.
  bool is_cut_off_ = false;
};

}  // namespace edl
