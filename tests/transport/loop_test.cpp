#include "transport/loop.h"

#include <doctest/doctest.h>

namespace edl {
namespace {

constexpr NodeId looped_node{2};

/// Counts its events, and starts one piece of work.
class CountingRole final : public Role {
 public:
  CountingRole(LongWork::Lane lane, std::function<void(const CountingRole&)> work)
      : Role(Outbox(0, 0, looped_node)), lane_(lane), work_(std::move(work)) {}

  std::atomic<int> ticks = 0;
  std::atomic<int> messages = 0;
  std::thread::id work_thread;
  std::thread::id finish_thread;
  std::optional<wire::Failure> failure;

  [[nodiscard]] bool has_ended() const { return failure || finish_thread != std::thread::id(); }

 private:
  void on_start() override {
    outbox().run(
        lane_,
        [this] {
          work_thread = std::this_thread::get_id();
          work_(*this);
        },
        [this] { finish_thread = std::this_thread::get_id(); });
  }
  void on_tick() override { ++ticks; }
  void on_message(Message /*message*/) override { ++messages; }
  void on_failure(const wire::Failure& reported) override { failure = reported; }

  LongWork::Lane lane_;
  std::function<void(const CountingRole&)> work_;
};

struct LoopRig {
  Arena arena{0};
  Transport transport{{.self = looped_node}, arena};
  std::string endpoint = transport.sockets().listen();

  void run(CountingRole& role) {
    Loop(role, transport).run({.ended = [&] { return role.has_ended(); }});
  }
};

void block_until(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

TEST_CASE("ticks and messages go on during work, whose end is an event on the loop's thread") {
  for (const LongWork::Lane lane : {LongWork::Lane::foreground, LongWork::Lane::background}) {
    LoopRig rig;
    CountingRole role(lane, [&](const CountingRole& self) {
      HeapAllocator heap;
      Sockets peer(NodeId{3}, heap);
      peer.connect(looped_node, rig.endpoint);
      Message message;
      message.header.mutable_retry_later();
      peer.send(looped_node, message);
      block_until([&] { return self.ticks >= 3 && self.messages == 1; });
    });
    rig.run(role);

    const std::thread::id here = std::this_thread::get_id();
    CHECK((role.work_thread == here) == (lane == LongWork::Lane::foreground));
    CHECK(role.finish_thread == here);
    CHECK(role.messages == 1);
  }
}

TEST_CASE("what work throws becomes the role's failure, in place of the work's end") {
  for (const LongWork::Lane lane : {LongWork::Lane::foreground, LongWork::Lane::background}) {
    CountingRole role(lane, [](const CountingRole&) { throw IoError("the disk is gone"); });
    LoopRig().run(role);
    CHECK(role.failure.value_or(wire::Failure()).message() == "the disk is gone");
    CHECK(role.finish_thread == std::thread::id());
  }
}

TEST_CASE("a loop that was held up does not make up for the ticks that it missed") {
  LoopRig rig;
  CountingRole role(LongWork::Lane::background, [](const CountingRole&) {});
  Loop loop(role, rig.transport);
  std::optional<Instant> woke;
  const auto hold_up_once = [&] {
    if (woke) return;
    std::this_thread::sleep_for(10 * tick_interval);
    woke = loop.now();
  };
  loop.run({.poll = hold_up_once, .ended = [&] { return role.ticks >= 4; }});
  CHECK((loop.now() - woke.value_or(loop.now())).count() > 2 * tick_interval.count());
}

}  // namespace edl
