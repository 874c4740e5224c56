// core/runtime: what all roles (master, parameter server, worker and supervisor) share: events,
// effects, time, heartbeats and failures. It may use the protocol's messages and the job's plan
// (its settings, data and model), and knows no particular role.
//
// A role does no networking itself. It is handed events, and leaves effects (such as messages to
// send) in its outbox. Its driver, an event loop or the tests' simulator, carries them out.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "core/protocol/message.h"
#include "core/runtime/time.h"

namespace edl {

/// Work that is too long for an event handler. Other events are handled meanwhile, so `run` may
/// touch only state that their handlers leave alone.
struct LongWork {
  enum class Lane : uint8_t {
    foreground,  // May run on the event loop's thread, as the role has little else to do.
    background,
  };

  Lane lane = Lane::foreground;
  std::function<void()> run;
  std::function<void()> then;  // Called as an event, unless `run` threw.
  std::exception_ptr error;    // What `run` threw.

  void perform() noexcept {
    try {
      run();
    } catch (...) {
      error = std::current_exception();
    }
    run = nullptr;
  }
};

/// What a role asks its driver to do, in the order of execution. Only the supervisor kills and
/// starts processes, or adds hosts to the job and removes them.
struct Effects {
  std::vector<NodeId> kills;
  std::vector<wire::Launch> starts;
  std::vector<std::string> hosts_to_leave;
  std::vector<std::string> hosts_to_join;
  std::vector<NodeId> disconnects;
  std::vector<wire::Peer> connects;  // Not needed for answering a peer's request.
  std::vector<std::pair<NodeId, Message>> sends;
  std::vector<LongWork> work;
};

/// Collects a role's effects, and stamps each message with its sender, training run and generation.
/// A new generation begins whenever the job restarts from a checkpoint.
class Outbox {
 public:
  Outbox(uint64_t run, uint64_t generation, NodeId self)
      : run_(run), generation_(generation), self_(self) {}

  void send(NodeId to, Message message) {
    effects.sends.emplace_back(to, stamped(std::move(message)));
  }

  /// Sends without waiting for the driver to take the effects. A foreground `LongWork::run` may
  /// call no other member of the outbox.
  void send_from_work_thread(NodeId to, Message message) const {
    if (send_immediately) send_immediately(to, stamped(std::move(message)));
  }

  void answer(const Message& request, Message message) {
    message.header.set_request(request.header.request());
    send(request.sender(), std::move(message));
  }

  void run(LongWork::Lane lane, std::function<void()> work, std::function<void()> then) {
    effects.work.push_back({.lane = lane, .run = std::move(work), .then = std::move(then)});
  }

  [[nodiscard]] uint64_t run_id() const { return run_; }
  [[nodiscard]] uint64_t generation() const { return generation_; }
  void set_generation(uint64_t generation) { generation_ = generation; }

  /// The time of the event being handled.
  Instant now{};
  Effects effects;
  std::function<void(NodeId, Message)> send_immediately;

 private:
  [[nodiscard]] Message stamped(Message message) const {
    message.header.set_run(run_);
    message.header.set_generation(generation_);
    message.header.set_sender(static_cast<uint64_t>(self_));
    return message;
  }

  uint64_t run_;
  uint64_t generation_;
  NodeId self_;
};

class Role {
 public:
  explicit Role(Outbox outbox) : outbox_(std::move(outbox)) {}
  virtual ~Role() = default;
  Role(const Role&) = delete;
  Role& operator=(const Role&) = delete;

  void start(Instant now);
  /// Called every `tick_interval`.
  void tick(Instant now);
  void receive(Instant now, Message message);
  /// Called when `work` has been performed.
  void finish(Instant now, LongWork work);

  /// Sets the function behind `Outbox::send_from_work_thread`.
  void set_immediate_send(std::function<void(NodeId, Message)> send) {
    outbox_.send_immediately = std::move(send);
  }

  [[nodiscard]] Effects take_effects() { return std::exchange(outbox_.effects, {}); }

 protected:
  virtual void on_start() = 0;
  virtual void on_tick() = 0;
  /// Called only for messages of this training run. They are also of this generation, except for
  /// `Control` messages, which come from commands such as `edl stop`.
  virtual void on_message(Message message) = 0;
  /// Called when a handler or its LongWork throws.
  virtual void on_failure(const wire::Failure& failure) = 0;

  /// Runs an event's handler, and passes what it throws to `on_failure`.
  void handle(Instant now, const std::function<void()>& handler);

  Outbox& outbox() { return outbox_; }
  [[nodiscard]] const Outbox& outbox() const { return outbox_; }

 private:
  Outbox outbox_;
};

}  // namespace edl
