#include "transport/sockets.h"

#include <doctest/doctest.h>
#include <sys/resource.h>

namespace edl {

TEST_CASE("a process can be connected to every shard of the largest all-reduce job") {
  rlimit files{};
  REQUIRE(::getrlimit(RLIMIT_NOFILE, &files) == 0);
  files.rlim_cur = files.rlim_max;
  REQUIRE(::setrlimit(RLIMIT_NOFILE, &files) == 0);
  HeapAllocator heap;
  Sockets shards(NodeId{1}, heap);
  const std::string endpoint = shards.listen();
  Sockets worker(NodeId{2}, heap);

  const uint64_t with_master_and_supervisor = max_workers + 2;
  for (uint64_t peer = 0; peer < with_master_and_supervisor; ++peer) {
    REQUIRE_NOTHROW(worker.connect(NodeId{peer + 3}, endpoint));
  }
}

}  // namespace edl
