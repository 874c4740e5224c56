// A training run as `edl status`, `scale` and `stop` see it: through the run's supervisor process
// while it is running, and through the files in its folder afterwards. A model's version counts
// its training steps.
#include "cli/workspace/live_run.h"

#include <thread>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/terminal/formatting.h"
#include "cli/workspace/run_folder.h"
#include "core/base/text.h"
#include "core/checkpoint/folders.h"
#include "core/job/schedule.h"
#include "transport/launch/control.h"

namespace edl {
namespace {

constexpr std::chrono::milliseconds polling_interval{20};

Json process_json(const wire::Peer& peer) {
  return {{"role", kind_name(peer.kind())},
          {"index", peer.index()},
          {"host", peer.host()},
          {"pid", peer.pid()}};
}

}  // namespace

// `last_version` is the version at which training will end. Gives null for a job with no end.
Json version_json(int64_t last_version) {
  return last_version == endless_version ? Json() : Json(last_version);
}

LiveRun::LiveRun(const std::string& path) : path_(existing_run(path)) {}

std::optional<wire::RunStatus> LiveRun::ask(const wire::Control& control) const {
  return ask_supervisor(path_, control, [this] { return is_in_use(path_); });
}

int64_t LiveRun::saved_version() const {
  const std::vector<int64_t> versions =
      checkpoint_versions(*make_disk_file_system(), path_ + "/checkpoints");
  return versions.empty() ? 0 : versions.back();
}

std::optional<wire::RunStatus> LiveRun::status() const {
  // A command that resumes the run may lock its folder at any moment, and then spend a long time on
  // checking data and hosts. Report "starting" rather than wait for that command's supervisor.
  // `ask_supervisor` waits for an answer for as long as the callback returns true.
  bool preparing = false;
  std::optional<wire::RunStatus> answer = ask_supervisor(path_, /*control=*/{}, [&] {
    if (!is_in_use(path_)) return false;
    preparing = is_preparing(path_);
    return !preparing;
  });
  if (!preparing) return answer;
  wire::RunStatus status;
  status.set_state("starting");
  status.mutable_report()->set_version(saved_version());
  return status;
}

std::optional<wire::RunStatus> LiveRun::send_and_wait(
    const wire::Control& control,
    const std::function<bool(const wire::RunStatus&)>& is_done) const {
  if (!is_in_use(path_)) {
    throw UserError({.code = "run_not_live",
                     .message = fmt::format("{} is not running", backticked(short_path(path_))),
                     .hint = fmt::format("to go on with it, run `{}`", resume_command(path_))});
  }
  std::optional<wire::RunStatus> status = ask(control);
  while (status && !is_done(*status)) {
    std::this_thread::sleep_for(polling_interval);
    status = ask({});  // An empty request only asks for the status.
  }
  return status;
}

Json LiveRun::to_json(const std::optional<wire::RunStatus>& status) const {
  if (!status) return ended_json();
  const wire::Report& report = status->report();
  Json object = {
      {"state", status->state()},
      {"run_dir", path_},
      {"model_version", report.version()},
      {"last_version", version_json(status->last_version())},
      {"records_trained", report.records_trained()},
      {"records_per_second", report.records_per_second()},
      {"loss", report.has_loss() ? Json(report.loss()) : Json()},
      {"restarts",
       {{"worker", status->worker_restarts()},
        {"server", status->server_restarts()},
        {"master", status->master_restarts()}}},
      {"steps_replayed", status->steps_replayed()},
      {"replicas", status->wants_replicas() ? 1 : 0},
      // The shards (parameter servers) whose state no standby replica holds in full.
      {"unprotected", std::vector(status->unprotected().begin(), status->unprotected().end())},
      {"processes", Json::array()},
      {"hosts", Json::array()},
      {"tables", Json::array()},
      {"faults", Json::array()}};
  // A job that follows a growing folder trains on its files in sets, called segments.
  if (report.segments() > 0) {
    object["segments"] = report.segments();
    object["waiting"] = report.phase() == wire::Report::WAITING;
  }
  for (const wire::Peer& peer : status->processes()) {
    object["processes"].push_back(process_json(peer));
  }
  for (const wire::HostStatus& host : status->hosts()) {
    if (host.state() == "refused") continue;  // The host could not be added to the run.
    Json entry = {{"name", host.name()}, {"state", host.state()}};
    if (!host.problem().empty()) entry["cause"] = host.problem();
    object["hosts"].push_back(std::move(entry));
  }
  for (const wire::TableSize& table : report.tables()) {
    object["tables"].push_back({{"name", table.name()},
                                {"rows", table.rows()},
                                {"waiting", table.waiting()},  // Ids too rare for a row so far.
                                {"expired", table.expired()}});
  }
  for (const wire::Fault& fault : status->faults()) {
    Json entry = process_json(fault.peer());
    entry["cause"] = fault.cause();
    entry["version"] = fault.version();
    object["faults"].push_back(std::move(entry));
  }
  return object;
}

Json LiveRun::ended_json() const {
  Json object = {{"state", "interrupted"},
                 {"run_dir", path_},
                 {"model_version", saved_version()},
                 {"processes", Json::array()}};
  const Json outcome = recorded_outcome(path_);
  if (outcome.contains("status") && outcome["status"].is_string())
    object["state"] = outcome["status"];
  for (const char* field : {"model_version", "records_trained", "steps_replayed"}) {
    if (outcome.contains(field) && outcome[field].is_number()) object[field] = outcome[field];
  }
  return object;
}

}  // namespace edl
