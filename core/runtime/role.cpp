// The event handling that every role (master, server, worker or supervisor) shares. `outbox_`
// holds the role's outgoing messages, the current time, the training run's id and its generation.
// A new generation begins whenever the job restarts from a checkpoint.
#include "core/runtime/role.h"

#include "core/protocol/bounds.h"
#include "core/runtime/failure.h"

namespace edl {

void Role::handle(Instant now, const std::function<void()>& handler) {
  outbox_.now = now;
  try {
    handler();
  } catch (...) {
    on_failure(failure_from(std::current_exception()));
  }
}

void Role::start(Instant now) {
  handle(now, [this] { on_start(); });
}

void Role::tick(Instant now) {
  handle(now, [this] { on_tick(); });
}

// Drops messages of another training run or generation. Control messages come from commands such as
// `edl stop`, and pass in any generation.
void Role::receive(Instant now, Message message) {
  const wire::Envelope& header = message.header;
  if (header.run() != outbox_.run_id()) return;
  if (header.generation() != outbox_.generation() && !header.has_control()) return;
  if (!has_plausible_numbers(header)) return;  // Absurd counts or times could overflow.
  handle(now, [&] { on_message(std::move(message)); });
}

// Called once `work` has been performed outside the event handlers. `then` is its continuation.
void Role::finish(Instant now, LongWork work) {
  handle(now, [&] {
    if (work.error) std::rethrow_exception(work.error);
    work.then();
  });
}

}  // namespace edl
