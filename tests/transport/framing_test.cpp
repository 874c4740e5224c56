#include "transport/framing.h"

#include <algorithm>

#include <doctest/doctest.h>

namespace edl {
namespace {

Message message_with_frames(const std::vector<size_t>& sizes) {
  Message message;
  message.header.mutable_push()->set_step(7);
  for (const size_t size : sizes) {
    const Blob& frame = message.frames.emplace_back(HeapAllocator().allocate(size));
    uint8_t next = 0;
    std::ranges::generate(frame.as<uint8_t>(), [&] { return next = (next + 1) % 251; });
  }
  return message;
}

std::vector<std::string_view> views_of(const Parts& parts) {
  std::vector<std::string_view> views(parts.header.begin(), parts.header.end());
  for (const Blob& chunk : parts.chunks) views.emplace_back(chunk.as<char>().data(), chunk.size());
  return views;
}

bool comes_back_the_same(const Message& message) {
  const Parts parts = to_parts(message);
  const std::vector<std::string_view> views = views_of(parts);
  CHECK(std::ranges::max(views, {}, &std::string_view::size).size() <= chunk_bytes);
  HeapAllocator heap;
  const std::optional<Message> read = from_parts(views, heap);
  const auto same_bytes = [](const Blob& a, const Blob& b) {
    return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
  };
  return read && read->header.SerializeAsString() == message.header.SerializeAsString() &&
         std::ranges::equal(read->frames, message.frames, same_bytes);
}

struct CountingAllocator final : Allocator {
  size_t total = 0;

  Blob allocate(size_t bytes) override {
    total += bytes;
    return HeapAllocator().allocate(bytes);
  }
};

}  // namespace

TEST_CASE("frames come back as they were, empty or on either side of a chunk's size") {
  CHECK(comes_back_the_same(Message()));
  CHECK(comes_back_the_same(message_with_frames({0, 5, 0})));
  CHECK(comes_back_the_same(message_with_frames({chunk_bytes - 1, chunk_bytes, chunk_bytes + 1})));
}

TEST_CASE("a header comes back as it was, on either side of a chunk's size") {
  for (size_t size = chunk_bytes - 24; size <= chunk_bytes; ++size) {
    Message message = message_with_frames({3});
    message.header.mutable_take_snapshot()->set_staging(std::string(size, 'x'));
    CHECK(comes_back_the_same(message));
  }
}

TEST_CASE("a frame is sent from where it lies") {
  const Message message = message_with_frames({chunk_bytes + 1});
  const Parts parts = to_parts(message);
  REQUIRE(parts.chunks.size() == 2);
  CHECK(parts.chunks[1].data() == message.frames[0].data() + chunk_bytes);
}

TEST_CASE("parts that are missing, spare, cut or garbled are no message") {
  const Parts parts = to_parts(message_with_frames({10, 20}));
  std::vector<std::string_view> views = views_of(parts);
  SUBCASE("none") { views.clear(); }
  SUBCASE("missing") { views.pop_back(); }
  SUBCASE("spare") { views.emplace_back("more"); }
  SUBCASE("cut") { views[1].remove_suffix(1); }
  SUBCASE("garbled") { views[0] = "\xFF\xFF"; }
  HeapAllocator heap;
  CHECK_FALSE(from_parts(views, heap).has_value());
}

TEST_CASE("a header that announces a huge frame gets no memory for it") {
  wire::Envelope header;
  header.add_frames()->set_size(uint64_t{1} << 60U);
  const std::string bytes = header.SerializeAsString();
  CountingAllocator allocator;
  CHECK_FALSE(from_parts(std::vector<std::string_view>{bytes, "short"}, allocator).has_value());
  CHECK(allocator.total == 0);
}

}  // namespace edl
