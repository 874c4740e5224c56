#pragma once

#include <memory>

#include "core/runtime/supervised_role.h"
#include "core/worker/minibatch_pipeline.h"

namespace edl {

/// Carries out one kind of assignment that the master gives a worker: sync training, async training
/// or scoring.
class AssignmentRunner {
 public:
  virtual ~AssignmentRunner() = default;

  /// Takes a newer assignment of this kind.
  virtual void assign(const wire::Assignment& assignment) = 0;
  /// Called when this kind of work ends. A minibatch that is being computed may still finish.
  virtual void leave() = 0;

  /// Starts the assignment's next action, if one is possible. Only called while the
  /// MinibatchPipeline has no computation running.
  virtual void advance() = 0;

  /// Called periodically by the worker's timer.
  virtual void tick() {}
  virtual void fill_in(wire::WorkerStatus& /*status*/) const {}  // Adds the runner's progress.
};

struct RunnerContext {
  RuntimeContext runtime;
  const ShardMap& map;  // Which parameter server holds which weights.
  MinibatchPipeline& pipeline;
  Outbox& outbox;  // Collects the messages to send and the slow tasks to start.
  std::function<void(Message)> tell_master;
  std::function<void()> send_status;  // Sends the worker's status to the master.
};

std::unique_ptr<AssignmentRunner> make_sync_runner(const RunnerContext& context);
std::unique_ptr<AssignmentRunner> make_async_runner(const RunnerContext& context);
std::unique_ptr<AssignmentRunner> make_scoring_runner(const RunnerContext& context);

}  // namespace edl
