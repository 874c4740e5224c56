#include "transport/machine.h"

#include <doctest/doctest.h>
#include <sched.h>

#include "tests/support/scratch_folder.h"

namespace edl {

TEST_CASE("under cgroup v2 the tightest quota on the way up counts") {
  test::ScratchFolder root;
  root.write("proc/self/cgroup", "0::/slice/job/step\n");
  root.write("sys/fs/cgroup/slice/job/step/cpu.max", "max 100000\n");
  CHECK_FALSE(cgroup_cores(root.path()).has_value());

  root.write("sys/fs/cgroup/slice/job/cpu.max", "800000 100000\n");
  root.write("sys/fs/cgroup/slice/cpu.max", "350000 100000\n");
  CHECK(cgroup_cores(root.path()) == 3);
}

TEST_CASE("a container that sees its own group as the top finds its quota there") {
  test::ScratchFolder root;
  root.write("proc/self/cgroup", "0::/\n");
  root.write("sys/fs/cgroup/cpu.max", "50000 100000\n");

  CHECK(cgroup_cores(root.path()) == 1);
}

TEST_CASE("under cgroup v1 the quota is that of the cpu controller") {
  test::ScratchFolder root;
  root.write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/\n");
  root.write("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  CHECK_FALSE(cgroup_cores(root.path()).has_value());

  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000\n");
  CHECK(cgroup_cores(root.path()) == 4);
}

TEST_CASE("without cgroups there is no quota") {
  CHECK_FALSE(cgroup_cores(test::ScratchFolder().path()).has_value());
}

TEST_CASE("the usable cores follow the affinity mask") {
  cpu_set_t before;
  REQUIRE(::sched_getaffinity(0, sizeof before, &before) == 0);
  cpu_set_t one{};
  CPU_SET(::sched_getcpu(), &one);
  REQUIRE(::sched_setaffinity(0, sizeof one, &one) == 0);

  CHECK(usable_cores() == 1);

  REQUIRE(::sched_setaffinity(0, sizeof before, &before) == 0);
}

}  // namespace edl
