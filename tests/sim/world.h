// The simulator: the real roles in one process, with a network and a clock that follow from a seed.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/random.h"
#include "core/job/segment_feed.h"
#include "core/runtime/supervised_role.h"
#include "core/supervisor/supervisor.h"
#include "core/worker/engine.h"
#include "tests/support/memory_file_system.h"

namespace edl::sim {

class SeededRandom {
 public:
  explicit SeededRandom(RandomKey key) : key_(key) {}

  /// In [low, high].
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(key_.below(draws_++, high - low + 1));
  }
  bool chance(double probability) { return key_.uniform(draws_++) < probability; }
  Seconds up_to(Seconds most) { return most * key_.uniform(draws_++); }

  template <typename T>
  T one_of(const std::vector<T>& choices) {
    return choices[between(0, std::ssize(choices) - 1)];
  }

 private:
  RandomKey key_;
  uint64_t draws_ = 0;
};

struct NetworkConditions {
  double drop = 0;  // The first three members are probabilities per message.
  double repeat = 0;
  double straggle = 0;  // Delayed by up to a second.
  Seconds latency{0.001};
  Seconds work{0.01};  // The mean time of one LongWork. It and `latency` vary up to double.
  BufferSizes sizes;
  std::vector<std::string> hosts;  // Empty for a job on one host.
  int64_t machine_bytes = 0;
};

/// What the user would have seen.
struct Transcript final : Observer {
  std::vector<std::string> events;
  std::vector<Diagnostic> warnings;

  void progress(const Progress& /*progress*/) override {}
  void event(const std::string& json) override { events.push_back(json); }
  void warning(const Diagnostic& diagnostic) override { warnings.push_back(diagnostic); }
  void note(const std::string& /*text*/) override {}
};

/// Simulates one `edl train`. To resume a run, make another World on the same files.
class World {
 public:
  /// A job counts as hung after this time, plus the time that injected slowness must cost.
  static constexpr Seconds longest_job{600};

  World(const Plan& plan, test::MemoryFileSystem& files, NetworkConditions conditions,
        uint64_t seed);
  ~World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  /// Runs the job. Returns nothing if the supervisor was killed, and throws if the job hangs.
  std::optional<Outcome> run();

  void at(Seconds time, std::function<void()> action);
  [[nodiscard]] Instant now() const { return now_; }

  [[nodiscard]] std::vector<NodeId> live(wire::Kind kind) const;
  /// A promoted replica's kind is that of a server.
  [[nodiscard]] const wire::Peer& peer(NodeId node) const { return peers_.at(node); }
  [[nodiscard]] const std::vector<std::string>& hosts() const { return conditions_.hosts; }
  /// What `edl status` would show.
  [[nodiscard]] wire::RunStatus status() const { return supervisor_->status(); }
  /// Whether training is under way, and every shard has a filled replica.
  [[nodiscard]] bool is_protected() const;

  /// Kills a process, at a random point of any files that it is writing.
  void kill(NodeId node);
  void kill_supervisor();
  /// Kills the host's processes. The host is back after `time`.
  void lose_host(const std::string& host, Seconds time);
  void freeze(NodeId node, Seconds time);
  /// The process's LongWork takes `extra` longer from now on, while its heartbeats go on.
  void slow_down(NodeId node, Seconds extra);
  void slow_down_workers(Seconds extra);
  /// For `time`, messages with tensors take `extra` longer, as over a congested link.
  void delay_tensors(Seconds extra, Seconds time);
  /// Drops what `from` sends to `to`, for `time`.
  void cut(NodeId from, NodeId to, Seconds time);
  void fill_disk(Seconds time);
  void control(const wire::Control& control);
  void interrupt(int signal);

  /// Sees each message as it is sent, and may change it, or drop it by returning false.
  std::function<bool(NodeId from, NodeId to, Message&)> tap;
  std::function<EngineFactories(NodeId)> engine_factories;
  FeedFactory make_feed;  // Needed under `data.follow`.
  Transcript transcript;

 private:
  struct Process;

  [[nodiscard]] Instant deadline() const;
  void start(wire::Launch launch);
  void remove(NodeId node);
  void dismiss(NodeId node);
  void report_host(const std::string& host, const std::string& problem);
  void tick(NodeId node);
  void to_process(NodeId node, std::function<void(Process&)> event);
  void carry_out(NodeId node, Process& process);
  void send(NodeId from, NodeId to, Message message);
  void begin_work(NodeId node, Process& process, LongWork work);

  const Plan& plan_;
  test::MemoryFileSystem& files_;
  NetworkConditions conditions_;
  SeededRandom random_;
  uint64_t run_;
  std::unique_ptr<Allocator> allocator_;
  NullLogger log_;

  Instant now_{};
  std::multimap<Instant, std::function<void()>> agenda_;  // Equal times keep their order.
  std::map<NodeId, std::unique_ptr<Process>> processes_;
  std::map<NodeId, wire::Peer> peers_;        // Includes ended processes.
  std::map<NodeId, NodeId> hosts_of_shards_;  // Under all-reduce: each shard's worker.
  Supervisor* supervisor_ = nullptr;
  std::set<std::pair<NodeId, NodeId>> connections_;
  std::map<std::pair<NodeId, NodeId>, Instant> cut_until_;
  int64_t minibatches_;
  Seconds worst_slowness_{};
  Seconds tensor_delay_{};
  Instant tensor_delay_until_{};
  Instant disk_full_until_{};
  std::optional<int64_t> changes_until_death_;
};

}  // namespace edl::sim
