// The Prometheus metrics of `edl serve`: requests, errors, and each input column's missing values
// and unseen values (categories, words or ids that the model does not know).
#include "cli/serve/serving_metrics.h"

#include <algorithm>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "cli/serve/prometheus.h"

namespace edl {
namespace {

void add_counts(const ColumnCounts& more, ColumnCounts& sum) {
  sum.missing += more.missing;
  sum.values += more.values;
  sum.unseen += more.unseen;
}

double share_of(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

void ServingMetrics::count_error(HttpStatus status) {
  ++errors_.at(std::ranges::find(error_statuses, status) - error_statuses.begin());
}

void ServingMetrics::count_latency(double seconds) {
  ++latency_bucket_counts_[std::ranges::lower_bound(latency_bounds, seconds) -
                           latency_bounds.begin()];
  latency_seconds_ += seconds;
}

void ServingMetrics::count_records(size_t thread, const std::shared_ptr<const ServedPlan>& plan,
                                   const Predictions& predictions) {
  ThreadCounts& counts = thread_counts_[thread];
  const std::scoped_lock lock(counts.mutex);
  if (counts.plan != plan) {
    add_to_totals(counts);
    counts.plan = plan;
    counts.columns.resize(plan->input_columns().size());
  }
  counts.records += predictions.records;
  for (size_t i = 0; i < counts.columns.size(); ++i)
    add_counts(predictions.columns[i], counts.columns[i]);
}

// Counts one poll for a newer checkpoint. `swapped` says whether it replaced the served model.
void ServingMetrics::count_poll(bool swapped, size_t warnings) {
  swaps_ += swapped ? 1 : 0;
  watch_warnings_ += static_cast<int64_t>(warnings);
}

void ServingMetrics::add_to_totals(ThreadCounts& counts) {
  const std::scoped_lock lock(totals_mutex_);
  for (size_t i = 0; i < counts.columns.size(); ++i) {
    ColumnTotals& totals = columns_[counts.plan->input_columns()[i].name];
    add_counts(std::exchange(counts.columns[i], {}), totals);
    totals.records += counts.records;
  }
  records_ += std::exchange(counts.records, 0);
}

HttpResponse ServingMetrics::page(const ServedModel& model) {
  for (ThreadCounts& counts : thread_counts_) {
    const std::scoped_lock lock(counts.mutex);
    add_to_totals(counts);
  }
  PrometheusPage text;
  text.gauge("edl_serve_model_version", "The version that is served.", model.version);
  text.gauge("edl_serve_model_bytes", "The memory of its weights and their index.", model.bytes());
  text.counter("edl_serve_swaps_total", "The times that another version took over.", swaps_);
  text.counter("edl_serve_watch_warnings_total", "The warnings of checkpoints that were not taken.",
               watch_warnings_);
  write_requests(text);
  write_columns(*model.plan, text);
  return std::move(text).response();
}

void ServingMetrics::write_requests(PrometheusPage& page) const {
  page.begin("histogram", "edl_serve_request_duration_seconds",
             "The time from a request's headers to its predictions.");
  int64_t requests = 0;
  for (size_t i = 0; i < latency_bucket_counts_.size(); ++i) {
    requests += latency_bucket_counts_[i];
    const bool is_last = i == latency_bounds.size();
    page.sample(requests, {{"le", is_last ? "+Inf" : fmt::format("{}", latency_bounds[i])}},
                "_bucket");
  }
  page.sample(latency_seconds_, {}, "_sum");
  page.sample(requests, {}, "_count");

  page.begin("counter", "edl_serve_errors_total", "The requests that failed, by HTTP status.");
  for (size_t i = 0; i < errors_.size(); ++i)
    page.sample(errors_[i], {{"status", std::to_string(static_cast<int>(error_statuses[i]))}});
}

void ServingMetrics::write_columns(const ServedPlan& plan, PrometheusPage& page) {
  std::unique_lock lock(totals_mutex_);
  std::map<std::string, ColumnTotals> totals = columns_;
  page.counter("edl_serve_records_total", "The records that got predictions.", records_);
  lock.unlock();

  // Writes one metric. With `about_unseen`, it skips the columns that cannot have unseen values.
  const auto write = [&](const char* type, const char* name, const char* help, bool about_unseen,
                         const auto& value_of) {
    page.begin(type, name, help);
    for (const InputColumn& column : plan.input_columns()) {
      if (about_unseen && !column.may_have_unseen) continue;
      if (const std::optional<double> value = value_of(column, totals[column.name]))
        page.sample(*value, {{"column", column.name}});
    }
  };
  write("counter", "edl_serve_column_missing_total", "The records with no value in a column.",
        false, [](auto&, const ColumnTotals& sums) { return sums.missing; });
  write("gauge", "edl_serve_column_missing_ratio", "Their share, since the server started.", false,
        [](auto&, const ColumnTotals& sums) { return share_of(sums.missing, sums.records); });
  write("gauge", "edl_serve_column_training_missing_ratio", "Their share in training.", false,
        [](const InputColumn& column, auto&) {
          return column.training_shares ? std::optional(column.training_shares->missing)
                                        : std::nullopt;
        });
  write("counter", "edl_serve_column_values_total", "A column's categories, words or ids.", true,
        [](auto&, const ColumnTotals& sums) { return sums.values; });
  write("counter", "edl_serve_column_unseen_total", "The values that the model does not know.",
        true, [](auto&, const ColumnTotals& sums) { return sums.unseen; });
  write("gauge", "edl_serve_column_unseen_ratio", "Their share, since the server started.", true,
        [](auto&, const ColumnTotals& sums) { return share_of(sums.unseen, sums.values); });
  write("gauge", "edl_serve_column_training_unseen_ratio", "Their share in training.", true,
        [](const InputColumn& column, auto&) {
          return column.training_shares ? column.training_shares->unseen : std::nullopt;
        });
}

}  // namespace edl
