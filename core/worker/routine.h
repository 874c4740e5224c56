#pragma once

#include <memory>

#include "core/runtime/member.h"
#include "core/worker/workbench.h"

namespace edl {

/// One kind of assignment, and the rules for working through it.
class Routine {
 public:
  virtual ~Routine() = default;

  /// A newer assignment of this kind.
  virtual void assign(const wire::Assignment& assignment) = 0;
  /// The worker has another kind of work now, or none. A minibatch being computed may still end.
  virtual void leave() = 0;

  /// Does the next thing that can be done, if any. Only called while the workbench is not working.
  virtual void advance() = 0;

  virtual void tick() {}
  virtual void describe(wire::WorkerStatus& /*status*/) const {}
};

struct RoutineContext {
  Surroundings around;
  const ShardMap& map;
  Workbench& bench;
  Outbox& outbox;
  std::function<void(Message)> tell_master;
  std::function<void()> send_status;
};

std::unique_ptr<Routine> make_sync_routine(const RoutineContext& context);
std::unique_ptr<Routine> make_async_routine(const RoutineContext& context);
std::unique_ptr<Routine> make_scoring_routine(const RoutineContext& context);

}  // namespace edl
