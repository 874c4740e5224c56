#include "core/job/cluster_options.h"

#include <doctest/doctest.h>

#include "tests/core/job/sample_job.h"
#include "tests/support/mistake.h"

namespace edl {
namespace {

CheckedJob job_over_ssh(std::vector<std::string> settings) {
  settings.insert(settings.begin(), {"cluster.launcher=ssh", "cluster.hosts=['a', 'b', 'c']"});
  return check_job(test::sample_job(settings), {.usable_cores = 2});
}

bool ssh_job_is_refused(const std::string& setting, std::string_view cause) {
  return test::contains(test::mistake_in([&] { job_over_ssh({setting}); }), cause);
}

}  // namespace

TEST_CASE("a host's name is split into ssh's destination and port") {
  const auto split = [](const std::string& name) {
    const HostAddress address = parse_host(name);
    return address.destination + " " + address.port;
  };
  CHECK(split("node-1.example") == "node-1.example ");
  CHECK(split("me@node:2222") == "me@node 2222");
  CHECK(split("me@example@node") == "me@example@node ");
  CHECK(split("2001:db8::1") == "2001:db8::1 ");
  CHECK(split("me@[2001:db8::1]:22") == "me@2001:db8::1 22");
}

TEST_CASE("a name that is no host is refused, and so is any that ssh could take for an option") {
  for (const char* name : {"", "@a", "me@", "-a", "me@-a", "-me@a", "[-a]", "a b", "a;b", "$(a)",
                           "a\n", "a:", "a:0", "a:65536", "a:ssh", ":22"}) {
    CHECK_MESSAGE(test::contains(test::mistake_in([&] { parse_host(name); }), "is no host"),
                  std::string(name));
  }
}

TEST_CASE("mistakes in hosts, ports and variables are named") {
  CHECK(ssh_job_is_refused("cluster.hosts=[]", "has no hosts"));
  CHECK(ssh_job_is_refused("cluster.hosts=['a', 'a']", "listed twice"));
  CHECK(ssh_job_is_refused("cluster.hosts=[1]", "is no host"));
  CHECK(ssh_job_is_refused("cluster.hosts=[{name = 'a'}]", "is `host`"));
  CHECK(ssh_job_is_refused("cluster.hosts=[{host = 'a', workers = -1}]", "workers"));
  CHECK(ssh_job_is_refused("cluster.port_range=[9000, 8000]", "no range"));
  CHECK(ssh_job_is_refused("cluster.port_range=[1, 65536]", "no range"));
  CHECK(ssh_job_is_refused("cluster.port_range=9000", "no range"));
  CHECK(ssh_job_is_refused("cluster.port_range=[9000, 9001]", "too few"));
  CHECK(ssh_job_is_refused("cluster.env={'A=B' = 'c'}", "cannot name a variable"));
}

TEST_CASE("hosts that name their numbers decide the totals, unless the job does") {
  const std::string hosts =
      "cluster.hosts=[{host = 'a', workers = 3, servers = 2}, {host = 'b', servers = 1}]";
  const ClusterOptions open = job_over_ssh({hosts}).job.cluster;
  CHECK(open.workers == 4);
  CHECK(open.servers == 3);

  const ClusterOptions set =
      job_over_ssh({hosts, "cluster.workers=2", "cluster.servers=1"}).job.cluster;
  CHECK(set.workers == 2);
  CHECK(set.servers == 1);
}

TEST_CASE("the workers follow the cores of all hosts, unless the job names them") {
  const auto workers = [](const std::vector<std::string>& settings) {
    Job job = job_over_ssh(settings).job;
    fit_cluster_to_hosts(job, {32, 8, 16});
    return job.cluster.workers;
  };
  CHECK(workers({"train.grads_to_wait=8"}) == 8);
  CHECK(workers({"train.grads_to_wait=64"}) == 56);
  CHECK(workers({"train.mode=async"}) == 3);
  CHECK(workers({"cluster.workers=1"}) == 1);
}

TEST_CASE("keys that the launcher or the mode cannot honour get a warning") {
  const CheckedJob local = job_over_ssh({"cluster.launcher=local"});
  REQUIRE(local.warnings.size() == 1);
  CHECK(local.warnings[0].key == "cluster.hosts");
  CHECK(local.job.cluster.hosts.empty());

  const CheckedJob async = job_over_ssh({"cluster.strategy=allreduce", "train.mode=async"});
  REQUIRE(async.warnings.size() == 1);
  CHECK_FALSE(async.job.cluster.is_allreduce());
}

}  // namespace edl
