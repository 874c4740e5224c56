// How the workers of a sync job divide their hosts' cores.
#include <doctest/doctest.h>

#include "core/master/scheduler.h"
#include "core/protocol/core_share.h"
#include "core/supervisor/host_map.h"
#include "tests/support/synthetic_plan.h"

namespace edl {
namespace {

using ThreadCounts = std::vector<int64_t>;

/// A master's workers and scheduler, with workers placed as the supervisor would.
class SharedHosts {
 public:
  SharedHosts(const std::vector<int64_t>& cores, int slots) : map_(named(cores.size())) {
    for (size_t i = 0; i < cores.size(); ++i) {
      map_.set_state(std::to_string(i), HostMap::State::up);
      map_.set_cores(std::to_string(i), cores_[std::to_string(i)] = cores[i]);
    }
    plan_.job.train.grads_to_wait = slots;
    plan_.job.train.minibatch_size = 1;
    scheduler_ = make_sync_scheduler(plan_, pool_);
    scheduler_->open(0, Schedule(plan_.job.train, plan_.train.records));
  }

  void start(int index) {
    wire::WorkerStatus status;
    status.set_serial(++serial_);
    status.set_ready(true);
    pool_.take_status(node(index), status);
  }

  /// Scales to `workers`, of which the first `ready` have started. Returns each one's threads, or 0
  /// for a worker without work.
  ThreadCounts scale(int workers, int ready) {
    std::map<NodeId, std::string> hosts;
    for (int index = 0; index < workers; ++index) {
      hosts[node(index)] = map_.assigned_host(wire::WORKER, index).value();
    }
    pool_.update_peers(hosts);
    for (int index = 0; index < ready; ++index) start(index);
    (void)scheduler_->assign_work({.boundary = 10, .lookahead = 10});
    for (const auto& [to, message] : std::exchange(outbox_.effects.sends, {})) {
      const wire::Assignment& work = message.header.assignment();
      threads_[to] = work.has_steps() ? cores_of_share(work.cores(), cores_.at(hosts.at(to))) : 0;
    }
    ThreadCounts threads(workers);
    for (int index = 0; index < workers; ++index) threads[index] = threads_[node(index)];
    return threads;
  }
  ThreadCounts scale(int workers) { return scale(workers, workers); }

 private:
  static NodeId node(int index) { return NodeId{10U + index}; }
  static std::vector<HostOptions> named(size_t count) {
    std::vector<HostOptions> hosts(count);
    for (size_t i = 0; i < count; ++i) hosts[i].name = std::to_string(i);
    return hosts;
  }

  Plan plan_ = test::synthetic_plan("model.def = 'linear'\ndata.train = 'synthetic:1000'");
  HostMap map_;
  std::map<std::string, int64_t> cores_;
  Outbox outbox_{1, 1, NodeId{2}};
  WorkerPool pool_{outbox_, Seconds(10)};
  std::unique_ptr<Scheduler> scheduler_;
  std::map<NodeId, int64_t> threads_;
  uint64_t serial_ = 0;
};

}  // namespace

TEST_CASE("eight nodes of 16 cores compute with all 128") {
  CHECK(SharedHosts(ThreadCounts(8, 16), 8).scale(8) == ThreadCounts(8, 16));
  CHECK(SharedHosts(ThreadCounts(8, 16), 32).scale(32) == ThreadCounts(32, 4));
}

TEST_CASE("hosts that differ each have all their cores in use") {
  CHECK(SharedHosts({16, 4}, 4).scale(4) == ThreadCounts{6, 4, 5, 5});
}

TEST_CASE("the threads follow a change in the number of workers") {
  SharedHosts hosts({12}, 4);
  CHECK(hosts.scale(1) == ThreadCounts{12});
  CHECK(hosts.scale(3) == ThreadCounts{4, 4, 4});
  CHECK(hosts.scale(2) == ThreadCounts{6, 6});
}

TEST_CASE("spares take no cores") {
  CHECK(SharedHosts({12}, 2).scale(4) == ThreadCounts{6, 6, 0, 0});
}

TEST_CASE("a host's second worker is a spare before another host's first is") {
  SharedHosts hosts({8, 8}, 2);
  hosts.scale(4, 0);
  hosts.start(0);
  hosts.start(2);
  CHECK(hosts.scale(4, 0) == ThreadCounts{4, 0, 4, 0});
  CHECK(hosts.scale(4) == ThreadCounts{8, 8, 0, 0});
}

TEST_CASE("cores stay free for a worker that is still starting") {
  CHECK(SharedHosts({12}, 2).scale(3, 1) == ThreadCounts{6, 0, 0});
}

TEST_CASE("every busy worker has a thread, even with fewer cores than workers") {
  CHECK(SharedHosts({2}, 3).scale(3) == ThreadCounts{1, 1, 1});
}

}  // namespace edl
