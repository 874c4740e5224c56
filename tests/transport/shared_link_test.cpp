// Both ends of a link lie in this process, and map each other's memory as two processes would.
#include "transport/shared_link.h"

#include <doctest/doctest.h>
#include <poll.h>

#include "transport/transport.h"

namespace edl {
namespace {

constexpr uint64_t linked_run = 77;
constexpr size_t link_arena_bytes = 1 << 16;

struct LinkEnd {
  Arena arena{link_arena_bytes};
  WakePipe wake_pipe;
  std::unique_ptr<SharedLink> link;

  [[nodiscard]] bool was_woken() const {
    pollfd read_fd{.fd = wake_pipe.read_fd(), .events = POLLIN};
    return ::poll(&read_fd, 1, 0) == 1;
  }
};

struct LinkedPair {
  LinkEnd worker;
  LinkEnd server;

  LinkedPair() {
    worker.link = SharedLink::offer(linked_run, worker.arena);
    REQUIRE(worker.link);
    server.link =
        SharedLink::accept(linked_run, server.arena, worker.link->introduction(worker.wake_pipe));
    REQUIRE(server.link);
    REQUIRE(worker.link->finish_attaching(server.link->introduction(server.wake_pipe)));
  }
};

Message carrying(Allocator& allocator, int value) {
  Message message{.frames = {allocator.copy_of(std::span(&value, 1))}};
  message.header.mutable_retry_later();
  return message;
}

/// Sends `value` in a frame, and returns the frame's address.
const std::byte* lend(LinkEnd& from, int value) {
  Message message = carrying(from.arena, value);
  const std::byte* place = message.frames[0].data();
  REQUIRE(from.link->send(message));
  return place;
}

Blob borrow(LinkEnd& to) { return to.link->receive().value_or(Message()).frames.at(0); }

bool is_free(LinkEnd& end, const std::byte* place) {
  return end.arena.allocate(sizeof(int)).data() == place;
}

}  // namespace

TEST_CASE("a frame is read in place, and its buffer is not used again while it is on loan") {
  auto [worker, server] = LinkedPair();
  const std::byte* place = lend(worker, 42);
  Blob borrowed = borrow(server);
  CHECK(borrowed.as<int>()[0] == 42);

  lend(server, 0);
  borrow(worker);
  CHECK_FALSE(is_free(worker, place));

  borrowed = {};
  SUBCASE("the loan goes back with the next message") {
    lend(server, 0);
    borrow(worker);
  }
  SUBCASE("the loan goes back in an empty message, which the role does not see") {
    server.link->return_loans();
    CHECK_FALSE(worker.link->receive().has_value());
  }
  CHECK(is_free(worker, place));
}

TEST_CASE("a borrowed frame stays readable when the lender has gone") {
  auto [worker, server] = LinkedPair();
  lend(worker, 42);
  const Blob borrowed = borrow(server);
  worker.link.reset();
  server.link.reset();
  CHECK(borrowed.as<int>()[0] == 42);
}

TEST_CASE("a message that a link cannot carry is left as it was, for the socket") {
  auto [worker, server] = LinkedPair();
  HeapAllocator heap;
  Message message = carrying(worker.arena, 42);
  SUBCASE("a frame outside the arena") { message.frames.push_back(heap.allocate(4)); }
  SUBCASE("a header larger than the ring") {
    message.header.mutable_take_snapshot()->set_staging(std::string(sizeof(Ring), 'x'));
  }
  CHECK_FALSE(worker.link->send(message));
  CHECK(message.header.frames_size() == 0);
  CHECK(message.frames.at(0).as<int>()[0] == 42);
  CHECK_FALSE(server.link->has_messages());
}

TEST_CASE("the wake pipe is written only for an end that sleeps") {
  auto [worker, server] = LinkedPair();
  lend(worker, 1);
  worker.link->flush();
  CHECK_FALSE(server.was_woken());

  server.link->set_sleeping(true);
  lend(worker, 2);
  worker.link->flush();
  CHECK(server.was_woken());
}

TEST_CASE("an offer of another run, or of descriptors that are something else, is declined") {
  LinkEnd worker;
  LinkEnd server;
  worker.link = SharedLink::offer(linked_run, worker.arena);
  wire::Attach offer = worker.link->introduction(worker.wake_pipe);
  uint64_t run = linked_run;
  SUBCASE("run") { ++run; }
  SUBCASE("rings") { offer.set_rings(offer.arena()); }
  SUBCASE("wake pipe") { offer.set_wake_pipe(offer.arena()); }
  SUBCASE("arena") { offer.set_arena(offer.wake_pipe()); }
  CHECK_FALSE(SharedLink::accept(run, server.arena, offer));
}

TEST_CASE("a connection to a server on this host moves from its socket to shared memory") {
  constexpr NodeId server_node{2};
  constexpr NodeId worker_node{3};
  Arena server_arena(link_arena_bytes);
  Arena worker_arena(link_arena_bytes);
  Transport server({.run = linked_run, .self = server_node, .shared_memory = true}, server_arena);
  Transport worker({.run = linked_run, .self = worker_node, .shared_memory = true}, worker_arena);
  wire::Peer peer;
  peer.set_node(static_cast<uint64_t>(server_node));
  peer.set_kind(wire::SERVER);
  peer.set_endpoint(server.sockets().listen());
  worker.connect(peer);

  // Until the link works, frames come through the socket and are copied into the worker's arena.
  Blob weights;
  while (weights.empty() || worker_arena.offset_of(weights)) {
    CHECK(server.receive(Seconds(0.01)).empty());
    server.send(worker_node, carrying(server_arena, 42));
    for (const Message& message : worker.receive(Seconds(0.01))) weights = message.frames.at(0);
  }
  CHECK(weights.as<int>()[0] == 42);
}

}  // namespace edl
