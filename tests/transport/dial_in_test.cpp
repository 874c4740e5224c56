#include "transport/dial_in.h"

#include <functional>
#include <optional>
#include <thread>

#include <doctest/doctest.h>

#include "transport/keys.h"

namespace edl {
namespace {

void repeat_until(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    REQUIRE(std::chrono::steady_clock::now() < deadline);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

/// Writes all of `text` to one end, and checks that it is what the other end reads.
void check_passes(const std::string& text, ByteStream& from, ByteStream& to) {
  size_t written = 0;
  std::string arrived;
  repeat_until([&] {
    if (written < text.size()) written += from.write(std::string_view(text).substr(written));
    REQUIRE(to.read(arrived));
    return arrived.size() >= text.size();
  });
  CHECK((arrived == text));
}

TEST_CASE("a dialled stream carries long text both ways, and either end sees the other go") {
  const wire::LinkKeys keys = draw_keys(/*encrypt=*/true);
  std::optional<DialInPort> port(std::in_place, keys, "127.0.0.1", PortRange());
  std::unique_ptr<ByteStream> first = port->expect("first");
  std::unique_ptr<ByteStream> second = port->expect("second");
  CHECK(first->write("too early") == 0);

  DialledStream first_caller = dial(keys, port->endpoint(), "first");
  const DialledStream second_caller = dial(keys, port->endpoint(), "second");
  std::string text;
  for (int i = 0; i < 100'000; ++i) text += std::to_string(i);
  check_passes(text, *first_caller.stream, *first);
  check_passes(text, *first, *first_caller.stream);
  check_passes("hello", *second_caller.stream, *second);
  check_passes("hello", *second, *second_caller.stream);

  first_caller.stream.reset();
  repeat_until([&] { return !first->read(text); });
  CHECK(first->write("heartbeat") == 0);
  first.reset();
  second.reset();
  port.reset();
  repeat_until([&] { return !second_caller.stream->read(text); });
}

TEST_CASE(
    "the port hangs up on a caller that it does not expect, and hears none without the keys") {
  const wire::LinkKeys keys = draw_keys(/*encrypt=*/false);
  DialInPort port(keys, "127.0.0.1", {});
  const std::unique_ptr<ByteStream> expected = port.expect("pod");
  const DialledStream keyless = dial(draw_keys(/*encrypt=*/false), port.endpoint(), "pod");
  keyless.stream->write("other keys");

  const DialledStream stranger = dial(keys, port.endpoint(), "stranger");
  stranger.stream->write("hello");
  std::string heard;
  repeat_until([&] { return expected->read(heard) && !stranger.stream->read(heard); });
  CHECK(heard.empty());
  check_passes("right keys", *dial(keys, port.endpoint(), "pod").stream, *expected);
}

}  // namespace
}  // namespace edl
