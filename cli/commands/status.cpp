// `edl status`: a run's state and, while it is running, its progress, processes and faults.
// A version is the number of optimizer steps that the model has taken.
#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/terminal/formatting.h"
#include "cli/workspace/live_run.h"
#include "cli/workspace/run_folder.h"
#include "core/base/text.h"
#include "core/job/schedule.h"

namespace edl {
namespace {

using StatusRows = std::vector<std::vector<std::string>>;

std::string live_status_text(const wire::RunStatus& status) {
  const wire::Report& report = status.report();
  const bool is_waiting = report.phase() == wire::Report::WAITING;
  const int64_t final_version = status.last_version();
  StatusRows summary = {
      {"state", printable(status.state()) + (is_waiting ? ", waiting for files" : "")},
      {"version",
       with_commas(report.version()) +
           (final_version == endless_version ? "" : " of " + with_commas(final_version))},
      {"rate", with_commas(std::llround(report.records_per_second())) + " records/s"},
      {"restarts",
       fmt::format("{} of workers, {} of servers, {} of the master", status.worker_restarts(),
                   status.server_restarts(), status.master_restarts())},
      // Steps that were trained again after a rollback to an earlier version.
      {"replayed", counted(status.steps_replayed(), "step")}};
  if (report.has_loss()) summary.insert(summary.begin() + 2, {"loss", metric_text(report.loss())});
  // With `data.follow`, a run trains on data files as they appear. Each set of them is a segment.
  if (report.segments() > 0) summary.push_back({"segments", with_commas(report.segments())});
  // A shard (one server's part of the weights) is unprotected while it has no complete replica.
  if (status.wants_replicas()) {
    const std::string shards = fmt::format("shard{} {}", status.unprotected_size() > 1 ? "s" : "",
                                           fmt::join(status.unprotected(), ", "));
    summary.push_back({"unprotected", status.unprotected().empty() ? "no shard" : shards});
  }
  std::string text = aligned(summary);

  StatusRows processes = {{"process", "host", "pid"}};
  for (const wire::Peer& peer : status.processes()) {
    processes.push_back({peer.kind() == wire::MASTER ? "master" : peer_name(peer),
                         printable(peer.host()), std::to_string(peer.pid())});
  }
  text += "\n" + aligned(processes);

  StatusRows hosts = {{"host", "state"}};
  for (const wire::HostStatus& host : status.hosts()) {
    if (host.state() == "refused") continue;  // The host could not be added to the run.
    const std::string cause = host.problem().empty() ? "" : ": it " + host.problem();
    hosts.push_back({printable(host.name()), printable(host.state() + cause)});
  }
  if (hosts.size() > 1) text += "\n" + aligned(hosts);

  // Embedding tables. `waiting` counts the ids that have occurred too rarely to get a row.
  StatusRows tables = {{"table", "rows", "waiting", "expired"}};
  for (const wire::TableSize& table : report.tables()) {
    tables.push_back({printable(table.name()), with_commas(table.rows()),
                      with_commas(table.waiting()), with_commas(table.expired())});
  }
  if (tables.size() > 1) text += "\n" + aligned(tables);

  if (status.faults_size() > 0) text += "\n";
  for (const wire::Fault& fault : status.faults()) {
    text += fmt::format("{} {} at version {}\n", peer_name(fault.peer()), printable(fault.cause()),
                        with_commas(fault.version()));
  }
  return text;
}

class StatusCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"RUN", &path_, "A run's folder.", /*required=*/true},
            {"--require STATE", &required_, "With `finished`: exit with status 3 unless it is."}};
  }

  int run(Console& console) override {
    if (!required_.empty() && required_ != "finished") {
      throw command_error(fmt::format("`--require` cannot read {}", backticked(required_)),
                          "write `--require finished`");
    }
    const LiveRun run(path_);
    const std::optional<wire::RunStatus> status = run.status();  // Empty unless it is running.
    Json object = run.to_json(status);
    const std::string state = object["state"];
    const bool unmet = !required_.empty() && state != required_;
    if (unmet) {
      object["error"] = console.report(
          {{.code = "requirement_not_met",
            .message = fmt::format("`finished` is not met: the state of {} is {}",
                                   backticked(short_path(run.path())), backticked(state))}});
    }
    if (console.json()) {
      console.print_json(object);
    } else if (status && status->last_version() > 0) {
      // `last_version` is where training will end, and is 0 until the master has reported it.
      console.print(live_status_text(*status));
    } else {
      console.print(aligned(
          {{"state", printable(state)}, {"version", with_commas(object["model_version"])}}));
    }
    if (!status && state != "finished") {
      console.say("to go on: " + resume_command(run.path()));
    }
    return unmet ? exit_not_met : exit_done;
  }

 private:
  std::string path_;
  std::string required_;
};

}  // namespace

std::unique_ptr<Command> make_status_command() { return std::make_unique<StatusCommand>(); }

}  // namespace edl
