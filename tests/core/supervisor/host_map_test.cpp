#include "core/supervisor/host_map.h"

#include <doctest/doctest.h>

namespace edl {
namespace {

HostMap hosts_that_are_up(const std::vector<HostOptions>& hosts) {
  HostMap map(hosts);
  for (const HostOptions& host : hosts) map.set_state(host.name, HostMap::State::up);
  return map;
}

/// The hosts' names in a row, with `-` for a process that must wait.
std::string assigned_hosts_of(HostMap& map, wire::Kind kind, int count) {
  std::string names;
  for (int index = 0; index < count; ++index) names += map.assigned_host(kind, index).value_or("-");
  return names;
}

}  // namespace

TEST_CASE("processes are spread evenly over hosts that ask for no number") {
  HostMap map = hosts_that_are_up({{.name = "a"}, {.name = "b"}, {.name = "c"}});
  CHECK(assigned_hosts_of(map, wire::WORKER, 7) == "abcabca");
  CHECK(assigned_hosts_of(map, wire::SERVER, 2) == "ab");
}

TEST_CASE("hosts get workers in proportion to their cores, and servers evenly") {
  HostMap map = hosts_that_are_up({{.name = "a"}, {.name = "b"}});
  map.set_cores("a", 4);
  map.set_cores("b", 16);
  CHECK(assigned_hosts_of(map, wire::WORKER, 10) == "babbbbabbb");
  CHECK(assigned_hosts_of(map, wire::SERVER, 4) == "abab");
}

TEST_CASE("a host gets the number that it asks for, and the rest go to hosts without a number") {
  HostMap map =
      hosts_that_are_up({{.name = "a"}, {.name = "b", .workers = 2}, {.name = "c", .workers = 0}});
  CHECK(assigned_hosts_of(map, wire::WORKER, 5) == "bbaaa");
}

TEST_CASE("a lost host's workers wait for it, and its servers move for good") {
  HostMap map = hosts_that_are_up({{.name = "a"}, {.name = "b"}});
  REQUIRE(assigned_hosts_of(map, wire::WORKER, 2) == "ab");
  REQUIRE(map.any_host_for(wire::SERVER, 0) == "a");

  map.set_state("a", HostMap::State::down);
  CHECK(assigned_hosts_of(map, wire::WORKER, 3) == "-bb");
  CHECK(map.any_host_for(wire::SERVER, 0) == "b");

  map.set_state("a", HostMap::State::up);
  CHECK(assigned_hosts_of(map, wire::WORKER, 3) == "abb");
  CHECK(map.any_host_for(wire::SERVER, 0) == "b");
}

TEST_CASE("a replica avoids its server's host while another is up") {
  HostMap map = hosts_that_are_up({{.name = "a"}, {.name = "b"}, {.name = "c", .servers = 0}});
  REQUIRE(map.any_host_for(wire::SERVER, 0) == "a");
  CHECK(map.host_for_replica(0, "a") == "b");
  CHECK(map.host_for_replica(0, "b") == "a");

  map.set_state("a", HostMap::State::down);
  CHECK(map.host_for_replica(0, "b") == "c");
  map.set_state("c", HostMap::State::down);
  CHECK(map.host_for_replica(0, "b") == "b");
}

TEST_CASE("a leaving host's processes move at once, and an added host takes the next one") {
  HostMap map = hosts_that_are_up({{.name = "a"}, {.name = "b"}});
  REQUIRE(assigned_hosts_of(map, wire::WORKER, 2) == "ab");

  map.set_state("a", HostMap::State::leaving);
  CHECK(assigned_hosts_of(map, wire::WORKER, 2) == "bb");

  map.add("c");
  CHECK(assigned_hosts_of(map, wire::WORKER, 3) == "bb-");
  map.set_state("c", HostMap::State::up);
  CHECK(assigned_hosts_of(map, wire::WORKER, 3) == "bbc");
}

}  // namespace edl
