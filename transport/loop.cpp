// The event loop that drives a role (the logic of a master, server, worker or supervisor), and
// carries out its effects: the sends, connections and long work that it asks for. A turn is one
// iteration, run under the mutex `turn_`. Work that is too long for an event handler runs either in
// the background, on a new thread, or in the foreground, on the loop's own thread. During
// foreground work the keep-alive thread runs the turns, so that heartbeats continue.
#include "transport/loop.h"

namespace edl {

Loop::Loop(Role& role, Transport& transport)
    : role_(role),
      transport_(transport),
      steady_start_(std::chrono::steady_clock::now()),
      start_(std::chrono::system_clock::now().time_since_epoch()) {}

Loop::~Loop() {
  stop_keep_alive();
  for (BackgroundWork& running : background_) running.thread.join();
}

void Loop::stop_keep_alive() {
  {
    const std::scoped_lock lock(closing_mutex_);
    closing_ = true;
  }
  closing_changed_.notify_one();
  if (keep_alive_.joinable()) keep_alive_.join();
}

// Wall-clock time that never jumps.
Instant Loop::now() const { return start_ + (std::chrono::steady_clock::now() - steady_start_); }

// Of the hooks, `launch` starts and kills the processes that effects ask for, `poll` gives the role
// extra events, and `descriptor` wakes the loop when it is readable.
void Loop::run(LoopHooks hooks) {
  std::unique_lock lock(turn_);
  hooks_ = std::move(hooks);
  // Lets long work send a message before it finishes.
  role_.set_immediate_send([this](NodeId peer, Message message) {
    const std::scoped_lock turn(turn_);
    transport_.send(peer, std::move(message));
    transport_.flush();
  });
  next_tick_ = now() + tick_interval;
  role_.start(now());
  carry_out_effects();
  while (!hooks_.ended || !hooks_.ended()) {
    if (!foreground_.empty()) {
      if (!keep_alive_.joinable()) keep_alive_ = std::thread([this] { keep_alive(); });
      LongWork work = std::move(foreground_.front());
      foreground_.pop_front();
      lock.unlock();
      const Instant began = now();
      work.perform();
      lock.lock();
      // After longer work, `receive` spins for longer before it sleeps.
      transport_.note_work_duration(now() - began);
      role_.finish(now(), std::move(work));
      carry_out_effects();
    }
    take_turn(/*may_sleep=*/foreground_.empty());
  }
  stop_keep_alive();
}

void Loop::keep_alive() {
  std::unique_lock closing(closing_mutex_);
  while (!closing_changed_.wait_for(closing, tick_interval / 2, [this] { return closing_; })) {
    if (const std::unique_lock lock(turn_, std::try_to_lock); lock) {
      transport_.check_sockets_next();  // `receive` mostly skips them while shared memory is busy.
      take_turn(/*may_sleep=*/false);
    }
  }
}

void Loop::take_turn(bool may_sleep) {
  const Seconds timeout = may_sleep ? next_tick_ - now() : Seconds::zero();
  for (Message& message : transport_.receive(timeout, hooks_.descriptor)) {
    role_.receive(now(), std::move(message));
    carry_out_effects();
  }
  finish_background_work();
  if (hooks_.poll) {
    hooks_.poll();
    carry_out_effects();
  }
  if (const Instant time = now(); time >= next_tick_) {
    next_tick_ = std::max(next_tick_, time - (tick_interval / 2)) + tick_interval;
    role_.tick(time);
    carry_out_effects();
    transport_.tick();
  }
}

void Loop::carry_out_effects() {
  Effects effects = role_.take_effects();
  if (hooks_.launch) hooks_.launch(effects);
  for (const NodeId node : effects.disconnects) transport_.disconnect(node);
  for (const wire::Peer& peer : effects.connects) transport_.connect(peer);
  for (auto& [peer, message] : effects.sends) transport_.send(peer, std::move(message));
  if (!effects.sends.empty()) transport_.flush();
  for (LongWork& work : effects.work) {
    if (work.lane == LongWork::Lane::foreground) {
      foreground_.push_back(std::move(work));
    } else {
      start_in_background(std::move(work));
    }
  }
}

void Loop::start_in_background(LongWork work) {
  BackgroundWork& running = background_.emplace_back();
  running.work = std::move(work);
  running.thread = std::thread([&running, &wake_pipe = transport_.wake_pipe()] {
    running.work.perform();
    running.done = true;
    wake_pipe.wake();
  });
}

void Loop::finish_background_work() {
  for (auto running = background_.begin(); running != background_.end();) {
    if (!running->done) {
      ++running;
      continue;
    }
    running->thread.join();
    LongWork work = std::move(running->work);
    running = background_.erase(running);
    role_.finish(now(), std::move(work));
    carry_out_effects();
  }
}

}  // namespace edl
