// The worker that publishes the weights is a process of its own, which is killed or frozen.
#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <functional>

#include <doctest/doctest.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "transport/keys.h"
#include "transport/transport.h"

namespace edl {
namespace {

constexpr uint64_t faulty_run = 78;
constexpr NodeId distant_server{2};
constexpr size_t distant_bytes = size_t{1} << 20U;

struct PullEnd {
  PullEnd(NodeId node, const std::string& host, const wire::LinkKeys& keys)
      : self(node),
        transport({.run = faulty_run,
                   .self = node,
                   .host = host,
                   .sockets = {.keys = keys},
                   .shared_memory = true},
                  arena) {}

  void pull_from(const std::string& endpoint) {
    wire::Peer server;
    server.set_node(static_cast<uint64_t>(distant_server));
    server.set_kind(wire::SERVER);
    server.set_host("servers");
    server.set_endpoint(endpoint);
    transport.connect(server);
    Message pull;
    pull.header.set_sender(static_cast<uint64_t>(self));
    pull.header.set_request(1);
    pull.header.mutable_pull();
    transport.send(distant_server, pull);
  }

  void take_turn() {
    std::ranges::move(transport.receive(Seconds(0.005)), std::back_inserter(received));
    transport.tick();
  }

  NodeId self;
  Arena arena{4 * distant_bytes};
  Transport transport;
  std::vector<Message> received;
};

/// A worker that pulls once. When it has the weights, it sends the server a message.
class PublisherProcess {
 public:
  static constexpr NodeId node{3};

  /// The caller must have no other thread.
  explicit PublisherProcess(const wire::LinkKeys& keys) {
    std::array<int, 2> ends{};
    REQUIRE(::pipe2(ends.data(), O_CLOEXEC) == 0);
    const Descriptor input(ends[0]);
    output_ = Descriptor(ends[1]);
    pid_ = ::fork();
    REQUIRE(pid_ >= 0);
    if (pid_ == 0) live(input, keys);
  }
  ~PublisherProcess() {
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }
  PublisherProcess(const PublisherProcess&) = delete;
  PublisherProcess& operator=(const PublisherProcess&) = delete;

  void pull_from(const std::string& endpoint) { REQUIRE(write_all(output_.get(), endpoint)); }

  /// Returns once the signal has had its effect.
  void strike(int signal) const {
    REQUIRE(::kill(pid_, signal) == 0);
    siginfo_t effect{};
    REQUIRE(::waitid(P_PID, pid_, &effect, WEXITED | WSTOPPED | WNOWAIT) == 0);
  }

 private:
  [[noreturn]] static void live(const Descriptor& input, const wire::LinkKeys& keys) noexcept {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::array<char, 64> endpoint{};
    if (::read(input.get(), endpoint.data(), endpoint.size() - 1) <= 0) std::_Exit(1);
    PullEnd worker(node, "workers", keys);
    worker.pull_from(endpoint.data());
    while (worker.received.empty()) worker.take_turn();
    Message done;
    done.header.mutable_retry_later();
    worker.transport.send(distant_server, done);
    while (true) worker.take_turn();
  }

  Descriptor output_;
  pid_t pid_ = 0;
};

/// The second worker never repeats its pull, so it is the transport that gets the weights there.
/// Returns how many pulls the server has had to answer.
size_t pulls_until_neighbour_is_served(int signal, bool has_published) {
  const wire::LinkKeys keys = draw_keys(/*encrypt=*/true);
  PublisherProcess publisher(keys);
  PullEnd server(distant_server, "servers", keys);
  PullEnd neighbour(NodeId{4}, "workers", keys);
  const auto turn_until = [&](const std::function<bool()>& condition) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(2);
    while (!condition()) {
      REQUIRE((std::chrono::steady_clock::now() < deadline));
      server.take_turn();
      neighbour.take_turn();
    }
  };
  Message answer{.frames = {server.arena.allocate(distant_bytes)}};
  std::ranges::fill(answer.frames[0].as<int>(), 42);
  answer.header.set_request(1);
  answer.header.mutable_pulled();

  const std::string endpoint = server.transport.sockets().listen("127.0.0.1", {});
  publisher.pull_from(endpoint);
  neighbour.pull_from(endpoint);
  turn_until([&] { return server.received.size() == 2; });
  server.received.clear();
  if (!has_published) publisher.strike(signal);
  server.transport.send(PublisherProcess::node, answer);
  if (has_published) {
    turn_until([&] { return !server.received.empty(); });
    server.received.clear();
    publisher.strike(signal);
  }

  size_t pulls = 1;
  server.transport.send(neighbour.self, answer);
  turn_until([&] {
    for (const Message& pull : std::exchange(server.received, {})) {
      server.transport.send(pull.sender(), answer);
      ++pulls;
    }
    return !neighbour.received.empty();
  });
  CHECK(
      std::ranges::equal(neighbour.received[0].frames.at(0).as<int>(), answer.frames[0].as<int>()));
  return pulls;
}

TEST_CASE("a worker gets the weights when their publisher dies or freezes before it has them") {
  CHECK(pulls_until_neighbour_is_served(SIGKILL, /*has_published=*/false) == 1);
  CHECK(pulls_until_neighbour_is_served(SIGSTOP, /*has_published=*/false) == 1);
}

TEST_CASE("a worker copies the weights from a frozen publisher, and asks again for a dead one's") {
  CHECK(pulls_until_neighbour_is_served(SIGSTOP, /*has_published=*/true) == 1);
  CHECK(pulls_until_neighbour_is_served(SIGKILL, /*has_published=*/true) == 2);
}

}  // namespace
}  // namespace edl
