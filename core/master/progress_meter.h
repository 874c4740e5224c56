#pragma once

#include <cstdint>

#include "core/events/event_log.h"
#include "core/master/shard_monitor.h"
#include "core/master/throughput_meter.h"

namespace edl {

/// Decides when a progress event is due, and measures training between two such events.
class ProgressMeter {
 public:
  /// Makes this status of a shard (a parameter server) the start of the next measurement.
  void start(const wire::ShardStatus& shard) {
    version_ = shard.version();
    totals_ = shard.totals();
  }

  /// Called at each timer tick during training. True once a second, and more often at first, so
  /// that a short run has enough events for a loss curve.
  [[nodiscard]] bool is_due() {
    constexpr int64_t ticks_per_second = 20;
    constexpr int64_t early_ticks = 5 * ticks_per_second;
    ++ticks_;
    return ticks_ % (ticks_ < early_ticks ? ticks_per_second / 5 : ticks_per_second) == 0;
  }

  [[nodiscard]] int64_t version() const { return version_; }

  /// Returns an event with the loss, staleness and throughput since the last measurement.
  ProgressEvent measure(const ShardMonitor& shards, const ThroughputMeter& throughput) {
    const wire::ShardStatus& shard = shards.slowest();  // It has applied the fewest steps.
    const wire::Totals& now = shard.totals();
    ProgressEvent measured{.version = shard.version(), .table_rows = shards.table_rows()};
    if (const double weight = now.weight() - totals_.weight(); weight > 0) {
      measured.loss = (now.loss_sum() - totals_.loss_sum()) / weight;
    }
    if (const int64_t steps = shard.version() - version_; steps > 0) {
      measured.staleness =
          (now.staleness_sum() - totals_.staleness_sum()) / static_cast<double>(steps);
    }
    if (const Seconds passed = throughput.total_time() - time_; passed.count() > 0) {
      measured.records_per_second =
          static_cast<double>(now.records() - totals_.records()) / passed.count();
    }
    version_ = shard.version();
    totals_ = now;
    time_ = throughput.total_time();
    return measured;
  }

 private:
  int64_t ticks_ = 0;

  // The values at the last measurement.
  int64_t version_ = 0;  // The model's version: the number of steps applied.
  wire::Totals totals_;  // Running sums over the records and steps applied.
  Seconds time_{};
};

}  // namespace edl
