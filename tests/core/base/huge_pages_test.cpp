#include "core/base/huge_pages.h"

#include <algorithm>
#include <vector>

#include <doctest/doctest.h>

namespace edl::test {

TEST_CASE("packed blobs are aligned, lie apart and outlive their packer") {
  std::vector<Blob> blobs;
  {
    HugePagePacker packer;
    for (const size_t bytes : {100, 1'500'000, 700'001, 9'000'000, 1, 64}) {
      blobs.push_back(packer.allocate(bytes));
      CHECK(blobs.back().size() == bytes);
      CHECK(reinterpret_cast<uintptr_t>(blobs.back().data()) % blob_alignment == 0);
      std::memset(blobs.back().data(), static_cast<int>(blobs.size()), bytes);
    }
  }
  for (size_t i = 0; i < blobs.size(); ++i) {
    CHECK(std::ranges::count(blobs[i].as<uint8_t>(), i + 1) == std::ssize(blobs[i].as<uint8_t>()));
  }
}

}  // namespace edl::test
