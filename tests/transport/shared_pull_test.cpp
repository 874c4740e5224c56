// A server and its workers lie in this process, and the test moves their messages and the clock.
#include <algorithm>
#include <deque>
#include <map>
#include <vector>

#include <doctest/doctest.h>

#include "core/base/random.h"
#include "transport/shared_pull_client.h"
#include "transport/shared_pull_server.h"

namespace edl {
namespace {

constexpr uint64_t pulling_run = 77;
constexpr NodeId pulled_server{1000};
constexpr size_t pulled_bytes = SharedPullServer::least_shared_bytes;

Blob weights_of_version(int64_t version, size_t bytes = pulled_bytes) {
  Blob weights = HeapAllocator().allocate(bytes);
  std::ranges::fill(weights.as<int64_t>(), version);
  return weights;
}

/// Workers are numbered from 0. Each answer that reaches one is checked against its version.
class PullingCluster {
 public:
  /// One letter for each worker, which names its host.
  explicit PullingCluster(std::string_view hosts, size_t arena_bytes = 16 * pulled_bytes) {
    for (const char host : hosts) workers_.emplace_back(*this, workers_.size(), host, arena_bytes);
    for (size_t worker = 0; worker < hosts.size(); ++worker) pull(worker);
    deliver_all();
    step();
    copies_sent = 0;
  }

  void step(size_t bytes = pulled_bytes) { weights_ = weights_of_version(++version_, bytes); }

  void pull(size_t worker) {
    ++workers_[worker].request;
    repeat(worker);
  }

  void repeat(size_t worker) {
    Message message;
    message.header.set_request(workers_[worker].request);
    message.header.mutable_pull();
    REQUIRE(workers_[worker].client.send(pulled_server, message));
  }

  void deliver(size_t index = 0) {
    auto [to, message] = std::move(in_flight.at(index));
    in_flight.erase(in_flight.begin() + static_cast<ptrdiff_t>(index));
    if (to == pulled_server) {
      take_at_server(message);
    } else if (static_cast<size_t>(to) != deaf_worker) {
      workers_[static_cast<size_t>(to)].take(std::move(message));
    }
  }

  void deliver_all() {
    while (!in_flight.empty()) deliver();
  }

  /// Has the workers pull in their order, and delivers all that follows.
  void pull_all() {
    for (size_t worker = 0; worker < workers_.size(); ++worker) pull(worker);
    deliver_all();
  }

  void pass(Seconds time) { server.tick(now_ += time); }
  /// The worker lets go of all that it has published.
  void restart(size_t worker) {
    workers_[worker].client.forget(pulled_server);
    workers_[worker].client.add_server(pulled_server);
  }

  [[nodiscard]] bool is_answered(size_t worker) const {
    return workers_[worker].answered == workers_[worker].request;
  }
  [[nodiscard]] bool all_are_answered() const {
    return std::ranges::all_of(workers_, [](const Puller& w) { return w.answered == w.request; });
  }

  std::deque<std::pair<NodeId, Message>> in_flight;
  int copies_sent = 0;  // Of the weights, by the server.
  std::optional<size_t> deaf_worker;
  SharedPullServer server{pulling_run, pulled_server,
                          [this](NodeId to, Message message) { post(to, std::move(message)); }};

 private:
  struct Puller {
    Puller(PullingCluster& cluster, size_t number, char host, size_t arena_bytes)
        : arena(arena_bytes),
          client(pulling_run, NodeId{number}, {host}, arena,
                 [&cluster](NodeId to, Message message) { cluster.post(to, std::move(message)); }) {
      client.add_server(pulled_server);
    }

    void take(Message message) {
      for (Blob& frame : message.frames) frame = arena.copy_of(frame.as<std::byte>());
      const std::optional<wire::SharedPull> note = shared_pull_in(message, pulling_run);
      const std::optional<Message> answer = note ? client.take(*note, message) : message;
      if (!answer) return;
      REQUIRE(answer->frames.size() == 1);
      const std::span<const int64_t> words = answer->frames[0].as<int64_t>();
      REQUIRE(words.size_bytes() >= pulled_bytes / 2);
      REQUIRE(std::ranges::count(words, answer->header.pulled().shard_version()) == words.size());
      answered = std::max(answered, answer->header.request());
    }

    Arena arena;
    SharedPullClient client;
    uint64_t request = 0;
    uint64_t answered = 0;
  };

  void post(NodeId to, Message message) {
    if (message.frames.back().size() >= pulled_bytes / 2) ++copies_sent;
    in_flight.emplace_back(to, std::move(message));
  }

  void take_at_server(const Message& message) {
    const wire::SharedPull note = shared_pull_in(message, pulling_run).value();
    if (note.kind() == wire::SharedPull::PUBLISHED) {
      server.take_published(message.sender(), note, now_);
      return;
    }
    Message answer{.frames = {weights_}};
    answer.header.set_request(server.unwrap_pull(message.sender(), note).header.request());
    answer.header.mutable_pulled()->set_shard_version(version_);
    if (!server.send(message.sender(), answer, now_)) post(message.sender(), answer);
  }

  std::deque<Puller> workers_;
  int64_t version_ = 0;
  Blob weights_ = weights_of_version(0);
  Instant now_{};
};

TEST_CASE("each version of the weights is sent once to each host") {
  PullingCluster cluster("aabcaba", /*arena_bytes=*/4 * pulled_bytes);
  for (int step = 1; step <= 20; ++step, cluster.step()) {
    cluster.pull_all();
    CHECK(cluster.all_are_answered());
    CHECK(cluster.copies_sent == 3 * step);
  }
}

TEST_CASE("a late pull and a repeated one are served from the host's copy") {
  PullingCluster cluster("aa");
  cluster.pull(0);
  cluster.deliver_all();
  cluster.pass(Seconds(60));
  cluster.pull(1);
  cluster.repeat(0);
  cluster.repeat(1);
  cluster.deliver_all();
  CHECK(cluster.all_are_answered());
  CHECK(cluster.copies_sent == 1);
}

TEST_CASE("small weights are sent to every worker") {
  PullingCluster cluster("aaa");
  cluster.step(pulled_bytes / 2);
  cluster.pull_all();
  CHECK(cluster.copies_sent == 3);
}

TEST_CASE("workers get whole answers when their publisher is silent or has left") {
  PullingCluster cluster("aaa");
  cluster.deaf_worker = 0;
  cluster.pull_all();
  cluster.pass(tick_interval);
  REQUIRE(cluster.in_flight.empty());
  REQUIRE_FALSE(cluster.is_answered(1));

  SUBCASE("silent") { cluster.pass(Seconds(0.2)); }
  SUBCASE("left") { cluster.server.forget(NodeId{0}); }
  cluster.deliver_all();
  CHECK(cluster.is_answered(1));
  CHECK(cluster.is_answered(2));
}

TEST_CASE("workers get whole answers at once when their publisher has no room in shared memory") {
  PullingCluster cluster("aaa", /*arena_bytes=*/pulled_bytes / 2);
  cluster.pull_all();
  CHECK(cluster.all_are_answered());
  CHECK(cluster.copies_sent == 3);
}

TEST_CASE("a worker whose copy fails asks for whole answers, and later shares again") {
  PullingCluster cluster("aa");
  cluster.pull(0);
  cluster.deliver_all();
  cluster.restart(0);
  cluster.pull(1);
  cluster.deliver_all();
  CHECK(cluster.all_are_answered());

  for (int step = 0; step <= SharedPullClient::whole_pulls_after_failure; ++step) {
    CHECK(std::exchange(cluster.copies_sent, 0) == 2);
    cluster.step();
    cluster.pull_all();
  }
  CHECK(cluster.copies_sent == 1);
}

TEST_CASE("a server learns to wait for a slow link") {
  PullingCluster cluster("aa");
  for (int step = 0; step < 5; ++step, cluster.step()) {
    cluster.copies_sent = 0;
    for (size_t worker = 0; worker < 2; ++worker) cluster.pull(worker);
    for (size_t worker = 0; worker < 2; ++worker) cluster.deliver();
    cluster.pass(Seconds(5));
    cluster.deliver_all();
    CHECK(cluster.all_are_answered());
  }
  CHECK(cluster.copies_sent == 1);
}

/// Takes a random action on a cluster of five workers, and delivers or loses a random message.
void disturb_pulls(PullingCluster& cluster, uint64_t& draws) {
  const auto below = [&](size_t bound) { return mix_bits(++draws) % bound; };
  const size_t choice = below(100);
  if (choice < 5) cluster.step();
  if (choice == 5) cluster.restart(below(5));
  if (choice == 6) cluster.server.forget(NodeId{below(5)});
  if (choice % 5 == 0) cluster.pull(below(5));
  if (choice % 11 == 0) cluster.repeat(below(5));
  if (choice % 7 == 0) cluster.pass(tick_interval);
  if (cluster.in_flight.empty()) return;
  if (choice >= 90) cluster.in_flight.push_back(cluster.in_flight.front());
  if (choice % 9 == 0) {
    cluster.in_flight.pop_back();
  } else {
    cluster.deliver(below(cluster.in_flight.size()));
  }
}

TEST_CASE("pulls get the right weights although messages are lost, repeated and late") {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    PullingCluster cluster("aaabb");
    uint64_t draws = seed << 32U;
    for (int turn = 0; turn < 1000; ++turn) disturb_pulls(cluster, draws);
    for (size_t worker = 0; worker < 5; ++worker) cluster.repeat(worker);
    cluster.deliver_all();
    cluster.pass(Seconds(60));
    cluster.deliver_all();
    CHECK(cluster.all_are_answered());
  }
}

}  // namespace
}  // namespace edl
