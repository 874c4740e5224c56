#include "transport/published_blob.h"

#include <algorithm>
#include <functional>

#include <doctest/doctest.h>

#include "transport/wake_pipe.h"

namespace edl {
namespace {

/// Runs a function between a reader's first look at the stamp and its copying.
struct InterruptingAllocator final : Allocator {
  Blob allocate(size_t bytes) override {
    interrupt();
    return HeapAllocator().allocate(bytes);
  }

  std::function<void()> interrupt = [] {};
};

TEST_CASE("a published blob can be copied, and nothing else in its place") {
  Arena arena(1 << 16);
  const std::string_view text = "the weights";
  std::optional<PublishedBlob> published(std::in_place, arena, arena.copy_of(std::span(text)));
  wire::BlobPlace place = published->place().value();
  InterruptingAllocator allocator;
  CHECK(std::ranges::equal(copy_published(place, allocator).value().as<char>(), text));

  const WakePipe pipe;
  SUBCASE("it was let go") { published.reset(); }
  SUBCASE("it is let go during the copy") {
    allocator.interrupt = [&] { published.reset(); };
  }
  SUBCASE("another has its buffer") {
    published.reset();
    published.emplace(arena, arena.allocate(text.size()));
  }
  SUBCASE("the descriptor is something else") { place.set_arena(pipe.read_fd()); }
  SUBCASE("the size is beyond the arena") { place.set_size(uint64_t{1} << 60U); }
  SUBCASE("the offset is beyond the arena") { place.set_offset(uint64_t{1} << 63U); }
  CHECK_FALSE(copy_published(place, allocator).has_value());
}

}  // namespace
}  // namespace edl
