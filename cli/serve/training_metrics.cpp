// The Prometheus metrics that `edl train` serves on `/metrics`. A version counts applied steps.
// The run's folder (`run_`) is empty until the cluster starts.
#include "cli/serve/training_metrics.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <system_error>
#include <utility>

#include "cli/serve/answers.h"
#include "cli/serve/prometheus.h"
#include "core/checkpoint/folders.h"
#include "core/checkpoint/format.h"
#include "core/job/schedule.h"

namespace edl {
namespace {

void add_progress(const wire::RunStatus& status, PrometheusPage& page) {
  const wire::Report& report = status.report();
  page.gauge("edl_train_model_version", "The steps that have been applied.", report.version());
  if (status.last_version() != endless_version) {
    page.gauge("edl_train_last_version", "The version at which the job ends.",
               status.last_version());
  }
  page.gauge("edl_train_records", "The records that this version was trained on.",
             report.records_trained());
  page.gauge("edl_train_records_per_second", "The recent rate of training.",
             report.records_per_second());
  if (report.has_loss()) page.gauge("edl_train_loss", "The recent training loss.", report.loss());
  page.begin("gauge", "edl_train_validation", "The metrics of the last evaluation.");
  for (const wire::Metric& metric : report.metrics()) {
    if (metric.has_value()) page.sample(metric.value(), {{"metric", metric.name()}});
  }
}

void add_processes(const wire::RunStatus& status, PrometheusPage& page) {
  page.gauge("edl_train_workers", "The workers that are running.",
             std::ranges::count(status.processes(), wire::WORKER, &wire::Peer::kind));
  page.begin("counter", "edl_train_faults_total", "The processes that were lost and replaced.");
  page.sample(status.worker_restarts(), {{"role", "worker"}});
  page.sample(status.server_restarts(), {{"role", "server"}});
  page.sample(status.master_restarts(), {{"role", "master"}});
  page.counter("edl_train_steps_replayed_total", "The steps that faults made the job repeat.",
               status.steps_replayed());
}

void add_tables(const wire::Report& report, PrometheusPage& page) {
  const auto add = [&](const char* name, const char* help, auto count) {
    page.begin("gauge", name, help);
    for (const wire::TableSize& table : report.tables())
      page.sample((table.*count)(), {{"table", table.name()}});
  };
  add("edl_train_table_rows", "The rows of an embedding table.", &wire::TableSize::rows);
  add("edl_train_table_waiting_ids",
      "The ids that have no row yet, for want of `min_count` occurrences.",
      &wire::TableSize::waiting);
  add("edl_train_table_expired_rows", "The rows that the run has dropped.",
      &wire::TableSize::expired);
}

/// Looks on disk, so that the checkpoints written before the run was resumed count too.
void add_newest_checkpoint(const std::string& checkpoints, PrometheusPage& page) {
  const std::unique_ptr<FileSystem> files = make_disk_file_system();
  const std::vector<int64_t> versions = checkpoint_versions(*files, checkpoints);
  if (versions.empty()) return;
  std::error_code error;
  const auto written = std::filesystem::last_write_time(
      path_in(checkpoint_folder(*files, checkpoints, versions.back()), manifest_file), error);
  if (error) return;
  const std::chrono::duration<double> age = std::chrono::file_clock::now() - written;
  page.gauge("edl_train_checkpoint_version", "The version of the newest checkpoint.",
             versions.back());
  page.gauge("edl_train_checkpoint_age_seconds", "The time since that checkpoint was written.",
             std::max(0.0, age.count()));
}

}  // namespace

void TrainingMetrics::update(const std::string& run_folder, wire::RunStatus status) {
  const std::scoped_lock lock(mutex_);
  run_ = run_folder;
  status_ = std::move(status);
}

std::optional<HttpResponse> TrainingMetrics::answer_quickly(const HttpRequest& request,
                                                            size_t /*thread*/) {
  if (request.path != "/metrics") refuse_path(request, "`edl train` answers only on `/metrics`");
  expect_get(request);
  return std::nullopt;  // Defers to `answer`, since listing the checkpoints may be slow.
}

HttpResponse TrainingMetrics::answer(const HttpRequest& /*request*/, size_t /*thread*/) {
  std::unique_lock lock(mutex_);
  const std::string run_folder = run_;
  const wire::RunStatus status = status_;
  lock.unlock();

  PrometheusPage page;
  page.begin("gauge", "edl_train_state", "1 for the state that `edl status` shows.");
  const std::string current_state = run_folder.empty() ? "starting" : status.state();
  for (const char* state : {"starting", "running", "resharding", "stopping"})
    page.sample(current_state == state ? 1 : 0, {{"state", state}});
  if (!run_folder.empty()) {
    add_progress(status, page);
    add_processes(status, page);
    add_tables(status.report(), page);
    add_newest_checkpoint(run_folder + "/checkpoints", page);
  }
  return std::move(page).response();
}

HttpResponse TrainingMetrics::response_for_failure(const HttpRequest& /*request*/,
                                                   const Diagnostic& failure) const {
  return error_response(failure);
}

}  // namespace edl
