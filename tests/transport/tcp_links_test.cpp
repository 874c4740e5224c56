#include "transport/tcp_links.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <deque>
#include <optional>
#include <thread>

#include <doctest/doctest.h>
#include <poll.h>

#include "core/base/random.h"
#include "transport/keys.h"

namespace edl {
namespace {

/// Shows how many frames a process's links have read, without taking their messages.
struct FrameCounter final : Allocator {
  Blob allocate(size_t bytes) override {
    ++frames;
    return HeapAllocator().allocate(bytes);
  }

  std::atomic<size_t> frames = 0;
};

struct LinkedProcess {
  LinkedProcess(std::string name, const wire::LinkKeys& keys)
      : links(std::move(name), keys, counter) {}

  TcpLinks::Arrival next() {
    while (arrived.empty()) {
      pollfd source{.fd = links.descriptor(), .events = POLLIN};
      REQUIRE(::poll(&source, 1, /*timeout=*/60'000) == 1);
      std::ranges::move(links.take_arrivals(), std::back_inserter(arrived));
    }
    TcpLinks::Arrival arrival = std::move(arrived.front());
    arrived.pop_front();
    return arrival;
  }

  /// The peer's name, and then the request's number or `end`.
  std::string next_in_words() {
    const TcpLinks::Arrival arrival = next();
    return arrival.peer + " " +
           (arrival.message ? std::to_string(arrival.message->header.request()) : "end");
  }

  FrameCounter counter;
  TcpLinks links;
  std::deque<TcpLinks::Arrival> arrived;
};

Message message_for_link(uint64_t number, const std::vector<size_t>& frame_sizes = {}) {
  Message message;
  message.header.set_request(number);
  for (const size_t size : frame_sizes) {
    const Blob& frame = message.frames.emplace_back(HeapAllocator().allocate(size));
    std::memset(frame.data(), static_cast<int>(number), size);
    for (uint64_t& word : frame.as<uint64_t>()) word = mix_bits(++number);
  }
  return message;
}

std::string_view text_in_frame(const Blob& frame) {
  return {frame.as<char>().data(), frame.size()};
}

bool is_same_message(const Message& a, const Message& b) {
  return a.header.SerializeAsString() == b.header.SerializeAsString() &&
         std::ranges::equal(a.frames, b.frames, [](const Blob& x, const Blob& y) {
           return text_in_frame(x) == text_in_frame(y);
         });
}

PortRange only_port_of(const std::string& endpoint) {
  const int port = std::stoi(endpoint.substr(endpoint.rfind(':') + 1));
  return {.first = port, .last = port};
}

TEST_CASE("messages of any size pass both ways at once, whole and in order") {
  std::vector<Message> messages = {Message(), message_for_link(1, {0, 1, 0}),
                                   message_for_link(2, {20'000'000, 3})};
  messages.emplace_back().header.mutable_file_answer()->set_error(std::string(3'000'000, 'e'));
  for (uint64_t i = 0; i < 200; ++i)
    messages.push_back(message_for_link(i, {mix_bits(i) % 70'000, mix_bits(i) % 7}));

  for (const bool encrypt : {true, false}) {
    const wire::LinkKeys keys = draw_keys(encrypt);
    LinkedProcess server("server", keys);
    LinkedProcess worker("worker", keys);
    worker.links.connect("server", server.links.listen("127.0.0.1", {}), TcpLinks::Redial::always);
    worker.links.send("server", message_for_link(7));
    REQUIRE(server.next_in_words() == "worker 7");
    for (const Message& message : messages) {
      worker.links.send("server", message);
      server.links.send("worker", message);
    }
    for (const Message& message : messages) {
      REQUIRE(is_same_message(server.next().message.value(), message));
      REQUIRE(is_same_message(worker.next().message.value(), message));
    }
  }
}

TEST_CASE("a caller dials again when it was hung up on, and its messages wait meanwhile") {
  const wire::LinkKeys keys = draw_keys(/*encrypt=*/true);
  LinkedProcess server("server", keys);
  LinkedProcess worker("worker", keys);
  worker.links.connect("server", server.links.listen("127.0.0.1", {}), TcpLinks::Redial::always);
  for (uint64_t number = 1; number <= 3; ++number) {
    worker.links.send("server", message_for_link(number));
    CHECK(server.next_in_words() == "worker " + std::to_string(number));
    server.links.disconnect("worker");
    CHECK(worker.next_in_words() == "server end");
  }
}

TEST_CASE("a caller takes the place of an earlier one of its name") {
  const wire::LinkKeys keys = draw_keys(/*encrypt=*/true);
  LinkedProcess server("server", keys);
  const std::string endpoint = server.links.listen("127.0.0.1", {});
  LinkedProcess first("worker", keys);
  first.links.connect("server", endpoint, TcpLinks::Redial::never);
  first.links.send("server", message_for_link(1));
  CHECK(server.next_in_words() == "worker 1");

  LinkedProcess second("worker", keys);
  second.links.connect("server", endpoint, TcpLinks::Redial::never);
  second.links.send("server", message_for_link(2));
  CHECK(server.next_in_words() == "worker end");
  CHECK(server.next_in_words() == "worker 2");
  server.links.send("worker", message_for_link(3));
  CHECK(first.next_in_words() == "server end");
  CHECK(second.next_in_words() == "server 3");
}

TEST_CASE("a peer with too many unread messages is not read, and no other link waits for it") {
  const wire::LinkKeys keys = draw_keys(/*encrypt=*/true);
  LinkedProcess server("server", keys);
  LinkedProcess loud("loud", keys);
  LinkedProcess calm("calm", keys);
  const std::string endpoint = server.links.listen("127.0.0.1", {});
  const auto wait_for = [](const auto& condition) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    while (!condition() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    REQUIRE(condition());
  };
  size_t frames = 0;
  const auto send_and_see_it_read = [&](LinkedProcess& from, size_t count) {
    for (size_t i = 0; i < count; ++i) from.links.send("server", message_for_link(1, {1}));
    frames += count;
    wait_for([&] { return server.counter.frames >= frames; });
  };
  for (LinkedProcess* caller : {&loud, &calm}) {
    caller->links.connect("server", endpoint, TcpLinks::Redial::never);
    ++frames;  // Its greeting.
  }
  constexpr size_t burst = 500;
  for (size_t sent = 0; sent < TcpLinks::max_unread_messages; sent += burst)
    send_and_see_it_read(loud, burst);
  send_and_see_it_read(calm, 1);

  const auto unsent = std::make_shared<int>();
  loud.links.send("server", message_for_link(2, {1}), unsent);
  wait_for([&] { return unsent.use_count() == 1; });
  server.links.send("loud", message_for_link(3));
  CHECK(loud.next_in_words() == "server 3");
  send_and_see_it_read(calm, 1);
  CHECK(server.counter.frames == frames);

  for (size_t i = 0; i < TcpLinks::max_unread_messages + 2; ++i) server.next();
  CHECK(server.next_in_words() == "loud 2");
}

TEST_CASE("a port that is taken, or an address that is none, is refused") {
  LinkedProcess server("server", draw_keys(/*encrypt=*/true));
  const std::string endpoint = server.links.listen("127.0.0.1", {});
  CHECK_THROWS_AS(server.links.listen("127.0.0.1", only_port_of(endpoint)), IoError);
  CHECK_THROWS_AS(server.links.listen("no address", {}), IoError);
}

}  // namespace
}  // namespace edl
