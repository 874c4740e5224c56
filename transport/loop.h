#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "core/runtime/role.h"
#include "transport/transport.h"

namespace edl {

/// Extends a process's event loop. Mostly the supervisor, which launches a job's processes, needs
/// these hooks.
struct LoopHooks {
  std::function<void(const Effects&)> launch;  // Starts and kills processes; adds and drops hosts.
  int descriptor = -1;                         // Wakes the loop when readable.
  std::function<void()> poll;   // Called in each iteration, to check for signals and the like.
  std::function<bool()> ended;  // If unset, the loop runs until the process is killed.
};

/// The event loop that drives a role (the logic of a master, server, worker or supervisor) with
/// real time, sockets and threads. A turn is one iteration of the loop.
///
/// A role asks for work that is too long for an event handler as foreground or background work.
/// Foreground work runs on the loop's own thread, so a training step costs no hand-over between
/// threads. While such work lasts, a second thread runs the loop's turns to keep heartbeats going.
class Loop {
 public:
  Loop(Role& role, Transport& transport);
  ~Loop();

  void run(LoopHooks hooks = {});

  [[nodiscard]] Instant now() const;

 private:
  struct BackgroundWork {
    LongWork work;
    std::atomic<bool> done = false;
    std::thread thread;
  };

  void take_turn(bool may_sleep);
  void carry_out_effects();  // Does what the role has asked for, such as sending messages.
  void start_in_background(LongWork work);
  void finish_background_work();
  void keep_alive();  // The body of the second thread.
  void stop_keep_alive();

  Role& role_;
  Transport& transport_;
  LoopHooks hooks_;
  std::chrono::steady_clock::time_point steady_start_;
  Instant start_;  // The wall-clock time at `steady_start_`.

  /// Guards the role, the transport and the next three members. The loop's own thread releases it
  /// only while it does foreground work, so only then can the second thread take a turn.
  std::mutex turn_;
  Instant next_tick_{};
  std::deque<LongWork> foreground_;
  std::list<BackgroundWork> background_;

  std::mutex closing_mutex_;
  std::condition_variable closing_changed_;
  bool closing_ = false;
  std::thread keep_alive_;
};

}  // namespace edl
