#include "transport/ring.h"

#include <memory>
#include <thread>

#include <doctest/doctest.h>

namespace edl {
namespace {

/// A message with distinct content, whose varying length shifts where the ring wraps.
std::string numbered_message(int number) {
  return std::to_string(number) + std::string(number * 37 % 1001, static_cast<char>(number));
}

}  // namespace

TEST_CASE("a ring of zeros is empty, and an empty message is still a message") {
  const auto ring = std::make_unique<Ring>();
  std::string message = "old";
  CHECK_FALSE(ring->read(message));
  CHECK(ring->write(""));
  CHECK(ring->read(message));
  CHECK(message.empty());
  CHECK(ring->empty());
}

TEST_CASE("a full ring refuses a message whole, and keeps those that it has") {
  const auto ring = std::make_unique<Ring>();
  CHECK_FALSE(ring->write(std::string(sizeof(Ring), 'x')));
  int written = 0;
  while (ring->write(numbered_message(written))) ++written;
  REQUIRE(written > 10);

  std::string message;
  for (int number = 0; number < written; ++number) {
    REQUIRE(ring->read(message));
    CHECK(message == numbered_message(number));
  }
  CHECK(ring->empty());
  CHECK(ring->write(numbered_message(written)));
}

TEST_CASE("messages from another thread come whole and in order, wherever the ring wraps") {
  constexpr int count = 3000;
  const auto ring = std::make_unique<Ring>();
  std::thread writer([&] {
    for (int number = 0; number < count; ++number) {
      while (!ring->write(numbered_message(number))) std::this_thread::yield();
    }
  });
  int intact = 0;
  std::string message;
  for (int number = 0; number < count; ++number) {
    while (!ring->read(message)) std::this_thread::yield();
    intact += message == numbered_message(number) ? 1 : 0;
  }
  writer.join();
  CHECK(intact == count);
}

TEST_CASE("a sleeping reader is woken once") {
  const auto ring = std::make_unique<Ring>();
  CHECK_FALSE(ring->take_reader_sleeps_flag());
  ring->set_reader_sleeps(true);
  CHECK(ring->take_reader_sleeps_flag());
  CHECK_FALSE(ring->take_reader_sleeps_flag());
}

}  // namespace edl
