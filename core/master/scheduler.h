#pragma once

#include <cstdint>
#include <memory>

#include "core/job/plan.h"
#include "core/job/schedule.h"
#include "core/master/worker_pool.h"

namespace edl {

/// Leases (assigns) the training steps up to the next boundary to the active workers. A boundary is
/// a model version, or count of applied steps, at which training pauses: for an epoch's end, an
/// evaluation, a checkpoint or a stop.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  /// Starts anew: every step below `version` is applied, and none is leased.
  virtual void open(int64_t version, const Schedule& schedule) = 0;

  /// How far training has come, and how far it may go.
  struct View {
    int64_t position = 0;   // The first step that some parameter server has not applied.
    int64_t boundary = 0;   // The version that nothing may be leased past.
    int64_t lookahead = 0;  // How many steps to lease ahead: about half a second's worth.
  };

  /// Updates the workers' leases. Returns the `View::position` at which to call this again.
  virtual int64_t assign_work(const View& view) = 0;

  /// Takes a worker's report of its progress. True when that calls for another `assign_work`.
  virtual bool take_status(NodeId /*worker*/, const wire::WorkerStatus& /*status*/) {
    return false;
  }

  /// The first step that has not been leased, and so the earliest possible boundary.
  [[nodiscard]] virtual int64_t leased_end() const = 0;
};

std::unique_ptr<Scheduler> make_sync_scheduler(const Plan& plan, WorkerPool& worker_pool);
std::unique_ptr<Scheduler> make_async_scheduler(const Plan& plan, WorkerPool& worker_pool);

}  // namespace edl
