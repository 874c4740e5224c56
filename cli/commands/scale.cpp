// `edl scale`: changes the workers, parameter servers or hosts of a training run while it runs.
#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/workspace/live_run.h"
#include "core/base/text.h"
#include "core/job/job.h"

namespace edl {
namespace {

int checked_count(std::string_view option, int64_t count, int64_t most) {
  if (count >= 1 && count <= most) return static_cast<int>(count);
  throw command_error(
      fmt::format("{} must be from 1 to {}, not {}", option, with_commas(most), count),
      count == 0 ? "to pause a run, use `edl stop` and then --resume" : "");
}

const wire::HostStatus* find_host(const wire::RunStatus& status, const std::string& name) {
  const auto found = std::ranges::find(status.hosts(), name, &wire::HostStatus::name);
  return found == status.hosts().end() ? nullptr : &*found;
}

int64_t hosts_in_state(const wire::RunStatus& status, std::string_view state) {
  return std::ranges::count(status.hosts(), state, &wire::HostStatus::state);
}

bool hosts_have_settled(const wire::RunStatus& status) {
  return hosts_in_state(status, "joining") + hosts_in_state(status, "leaving") == 0;
}

/// Counts the Kubernetes pods that are pending or down. They may start in minutes, or never.
int64_t missing_pods(const wire::RunStatus& status) {
  if (status.launcher() != "kubernetes") return 0;
  return hosts_in_state(status, "pending") + hosts_in_state(status, "down");
}

/// The status's `workers()` and `servers()` are the wanted counts, and `processes()` the live ones.
bool has_wanted_size(const wire::RunStatus& status) {
  const auto count = [&](wire::Kind kind) {
    return std::ranges::count(status.processes(), kind, &wire::Peer::kind);
  };
  if (missing_pods(status) > 0) return hosts_have_settled(status);
  // The workers of a lost host stay missing until the host returns.
  const bool has_workers =
      count(wire::WORKER) == status.workers() || hosts_in_state(status, "down") > 0;
  return status.state() == "running" && hosts_have_settled(status) && has_workers &&
         (status.servers() == 0 || count(wire::SERVER) == status.servers());
}

void print_cluster_size(const wire::RunStatus& status, Console& console) {
  if (const int64_t missing = missing_pods(status); missing > 0) {
    console.say(fmt::format("the run goes on, and waits for {}, which `edl status` lists",
                            counted(missing, "more pod")));
    return;
  }
  console.say(
      fmt::format("running with {} and {}", counted(status.workers(), "worker"),
                  status.servers() > 0 ? counted(status.servers(), "server") : "all-reduce"));
  // A synchronous step averages `slots()` minibatches, so workers beyond that number have no work.
  if (status.slots() == 0 || status.workers() <= status.slots()) return;
  console.say(fmt::format(
      "note: a step has {}, so {} will be spare; a new run with a higher `train.grads_to_wait` "
      "would keep more busy",
      counted(status.slots(), "slot"), counted(status.workers() - status.slots(), "worker")));
}

class ScaleCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"RUN", &path_, "A live run's folder.", /*required=*/true},
        {"--workers N", &workers_, "Workers from now on. Training does not pause."},
        {"--servers N", &servers_, "Servers from now on. The run saves and reshards."},
        {"--add-host HOST", &added_hosts_,
         "An ssh host to add, with one more worker unless --workers is given. May be repeated."},
        {"--drop-host HOST", &dropped_hosts_,
         "A host whose processes move to the others. May be repeated."}};
  }

  int run(Console& console) override {
    wire::Control control = checked_control();
    const LiveRun run(path_);
    // An empty request only fetches the current status. A run that has ended gives no status.
    std::optional<wire::RunStatus> status = run.send_and_wait({}, [](const auto&) { return true; });
    if (status) check_flags_against(*status);
    if (status && !added_hosts_.empty()) status = add_hosts(run, *status, control);
    if (status) status = run.send_and_wait(control, has_wanted_size);

    if (status) {
      print_cluster_size(*status, console);
    } else {
      console.say("the run has ended meanwhile");
    }
    if (console.json()) console.print_json(run.to_json(status));
    return exit_done;
  }

 private:
  [[nodiscard]] wire::Control checked_control() const {
    if (!workers_ && !servers_ && added_hosts_.empty() && dropped_hosts_.empty()) {
      throw command_error("nothing to change", "add --workers N or --servers N");
    }
    wire::Control control;
    if (workers_) control.set_workers(checked_count("--workers", *workers_, max_workers));
    if (servers_) control.set_servers(checked_count("--servers", *servers_, max_servers));
    for (const std::string& host : added_hosts_) parse_host(host);  // Throws if it is malformed.
    for (const std::string& host : dropped_hosts_) control.add_drop_hosts(host);
    return control;
  }

  void check_flags_against(const wire::RunStatus& status) const {
    if (servers_ && status.servers() == 0) {
      throw command_error("this run uses all-reduce, and has no servers",
                          "change --workers instead");
    }
    if (added_hosts_.empty() && dropped_hosts_.empty()) return;
    if (status.launcher() != "ssh") {
      throw command_error("only a run with the ssh launcher can add and drop hosts",
                          "stop it, change [cluster], and go on with --resume");
    }
    std::vector<std::string> names;
    bool one_stays = !added_hosts_.empty();
    for (const wire::HostStatus& host : status.hosts()) {
      names.push_back(host.name());
      one_stays |= host.state() == "up" &&
                   std::ranges::find(dropped_hosts_, host.name()) == dropped_hosts_.end();
    }
    for (const std::string& host : dropped_hosts_) {
      if (find_host(status, host) != nullptr) continue;
      throw command_error(backticked(host) + " is not among the run's hosts",
                          suggestion(host, names));
    }
    if (!one_stays) throw command_error("no host would be left", "add one, or use `edl stop`");
  }

  /// Adds the `--add-host` hosts, and may raise the worker count in `afterwards`, the request that
  /// is sent next. Throws if a new host fails its checks, so that `afterwards` is never sent.
  std::optional<wire::RunStatus> add_hosts(const LiveRun& run, const wire::RunStatus& before,
                                           wire::Control& afterwards) const {
    wire::Control control;
    for (const std::string& host : added_hosts_) control.add_add_hosts(host);
    std::optional<wire::RunStatus> status = run.send_and_wait(control, hosts_have_settled);
    if (!status) return status;
    for (const std::string& name : added_hosts_) {
      const wire::HostStatus* host = find_host(*status, name);
      if (host == nullptr || host->problem().empty()) continue;
      throw UserError({.code = "host_unfit",
                       .message = fmt::format("{}: {}", printable(name), host->problem())});
    }
    const int64_t more =
        hosts_in_state(*status, "up") - hosts_in_state(before, "up") - std::ssize(dropped_hosts_);
    if (!workers_ && more > 0) {
      afterwards.set_workers(static_cast<int>(std::min(before.workers() + more, max_workers)));
    }
    return status;
  }

  std::string path_;
  std::optional<int64_t> workers_;
  std::optional<int64_t> servers_;
  std::vector<std::string> added_hosts_;
  std::vector<std::string> dropped_hosts_;
};

}  // namespace

std::unique_ptr<Command> make_scale_command() { return std::make_unique<ScaleCommand>(); }

}  // namespace edl
