// The Prometheus counters that `edl serve` shows at /metrics.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/predictor/predictor.h"
#include "transport/http/http_service.h"

namespace edl {

class PrometheusPage;

/// Counts requests, errors and the columns' missing and unseen (not in the vocabulary) values.
/// Any thread may call it.
class ServingMetrics {
 public:
  explicit ServingMetrics(size_t threads) : thread_counts_(threads) {}

  void count_error(HttpStatus status);
  /// Counts the duration of a request that got its predictions.
  void count_latency(double seconds);
  /// `plan` is the served model's job, and lists its input columns.
  void count_records(size_t thread, const std::shared_ptr<const ServedPlan>& plan,
                     const Predictions& predictions);
  /// Counts the outcome of a check for a newer model. `swapped` means that one is now served.
  void count_poll(bool swapped, size_t warnings);

  [[nodiscard]] HttpResponse page(const ServedModel& model);

 private:
  static constexpr std::array latency_bounds = {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005,
                                                0.01,   0.025,   0.05,   0.1,   0.25,   0.5,
                                                1.0,    2.5,     5.0,    10.0};
  static constexpr std::array error_statuses = {HttpStatus::bad_request,
                                                HttpStatus::unauthorized,
                                                HttpStatus::forbidden,
                                                HttpStatus::not_found,
                                                HttpStatus::wrong_method,
                                                HttpStatus::too_large,
                                                HttpStatus::unsupported_encoding,
                                                HttpStatus::internal_error,
                                                HttpStatus::unavailable};

  /// What one thread has counted since its counts were last added to the totals. Each thread has
  /// its own lock, so a preempted thread does not block the other threads.
  struct ThreadCounts {
    std::mutex mutex;
    std::shared_ptr<const ServedPlan> plan;
    int64_t records = 0;
    std::vector<ColumnCounts> columns;  // One for each column of `plan`.
  };
  struct ColumnTotals : ColumnCounts {
    int64_t records = 0;
  };

  /// The caller holds `counts.mutex`.
  void add_to_totals(ThreadCounts& counts);
  void write_requests(PrometheusPage& page) const;
  void write_columns(const ServedPlan& plan, PrometheusPage& page);

  std::array<std::atomic<int64_t>, latency_bounds.size() + 1> latency_bucket_counts_{};
  std::atomic<double> latency_seconds_ = 0;
  std::array<std::atomic<int64_t>, error_statuses.size()> errors_{};
  std::atomic<int64_t> swaps_ = 0;
  std::atomic<int64_t> watch_warnings_ = 0;  // Warnings from the checks for a newer model.
  std::vector<ThreadCounts> thread_counts_;

  std::mutex totals_mutex_;  // Guards the fields below. Taken after a `ThreadCounts::mutex`.
  int64_t records_ = 0;
  std::map<std::string, ColumnTotals> columns_;  // By name, so counts survive a model swap.
};

}  // namespace edl
