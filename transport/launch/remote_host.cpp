// The launching host's connection to the agent on one remote host. The agent is an `edl` process
// that starts and kills the job's processes there on order, and reports on them.
#include "transport/launch/remote_host.h"

#include <algorithm>

namespace edl {
namespace {

// The pause before reconnecting to a lost host doubles between these bounds.
constexpr std::chrono::milliseconds first_host_pause{500};
constexpr std::chrono::milliseconds longest_host_pause{15000};
/// Connections that fail for a transient reason, such as an overloaded server, are retried this
/// many times in a row before a problem is reported.
constexpr int tolerated_refusals = 5;

}  // namespace

HostUpdate RemoteHost::poll() {
  HostUpdate update{.ended = std::exchange(failed_starts_, {})};
  if (!link_ && std::chrono::steady_clock::now() < next_attempt_) return update;
  // Only so many hosts may be logging in at once.
  if (!link_ && !settings_.login_queue.may_log_in(name_)) return update;
  try {
    // `access` starts the agent, through ssh, Slurm or Kubernetes.
    if (!link_) link_ = settings_.access.connect(name_, settings_.timeout, settings_.poller);
    for (const wire::AgentReport& report : link_->exchange()) handle_report(report, update);
    std::optional<Diagnostic> fault = link_->fault();
    if (fault && link_->failed_transiently() && refusals_ < tolerated_refusals) {
      ++refusals_;
      disconnect(update);
    } else if (fault) {
      update.problems.push_back(std::move(*fault));
    }
  } catch (const UserError& error) {
    update.problems = error.diagnostics();
  } catch (const IoError& error) {
    update.problems.push_back({.message = error.what()});
  }
  if (!update.problems.empty()) disconnect(update);
  return update;
}

void RemoteHost::handle_report(const wire::AgentReport& report, HostUpdate& update) {
  update.got_stop_signal |= report.terminated();  // The agent has received SIGTERM.
  if (report.has_info() && report.info().build() != settings_.build) {
    update.problems.push_back(
        {.message = "its `edl` is another build than this one",
         .hint = settings_.access.hint_for_failed_agent(name_, /*status=*/0)});
  } else if (report.has_info()) {  // The agent's first message, which describes its host.
    info_ = report.info();
    update.connected = true;
    settings_.login_queue.leave(name_);
    refusals_ = 0;
    prepare();
  } else if (report.has_prepared()) {  // The answer to `prepare`, below.
    for (const wire::Failure& problem : report.prepared().problems()) {
      update.problems.push_back(
          {.code = problem.code(), .message = problem.message(), .hint = problem.hint()});
    }
    update.became_ready = update.problems.empty();
    if (update.became_ready) pause_ = {};
  } else if (report.has_printed()) {
    // `running_` maps each live process's number, its `node`, to its log.
    const auto log = running_.find(NodeId{report.printed().node()});
    if (log != running_.end()) log->second.append(report.printed().text());
  } else if (report.has_dying()) {  // A process has died, but its memory is still being freed.
    const auto log = running_.find(NodeId{report.dying().node()});
    if (log == running_.end()) return;
    update.dying.emplace_back(log->first, ProcessEnd{.cause = report.dying().cause(),
                                                     .last_output = log->second.last_output()});
  } else if (const auto ended = running_.extract(NodeId{report.ended().node()})) {
    const std::string& output = report.ended().last_output();
    update.ended.emplace_back(
        ended.key(),
        ProcessEnd{.cause = report.ended().cause(),
                   .last_output = output.empty() ? ended.mapped().last_output() : output});
  }
}

void RemoteHost::disconnect(HostUpdate& update) {
  const std::string cause = link_ ? link_->cause_of_loss() : "";
  link_.reset();
  settings_.login_queue.leave(name_);
  info_.reset();
  update.became_ready = false;
  for (const auto& [node, log] : std::exchange(running_, {})) {
    update.ended.emplace_back(node, ProcessEnd{.cause = cause});
  }
  pause_ = std::clamp(2 * pause_, first_host_pause, longest_host_pause);
  next_attempt_ = std::chrono::steady_clock::now() + pause_;
}

// Sends the agent the `prepare` message, which holds the job's plan, once that message is set and
// the agent has introduced itself.
void RemoteHost::prepare() {
  if (!info_ || !settings_.prepare) return;
  wire::AgentOrder order;
  *order.mutable_prepare() = *settings_.prepare;
  link_->send(order);
}

// Orders the agent to start a process. `launch.self()` names the process and its role (master,
// server or worker), and its RoleLog stores what it prints.
void RemoteHost::start(const wire::Launch& launch, const std::string& logs_folder) {
  const NodeId node = node_of(launch.self());
  try {
    if (!info_) throw IoError("its host is lost");
    running_.emplace(node, RoleLog(logs_folder, launch.self()));
    wire::AgentOrder order;
    *order.mutable_start() = launch;
    link_->send(order);
  } catch (const IoError& error) {
    failed_starts_.emplace_back(node,
                                ProcessEnd{.cause = "did not start", .last_output = error.what()});
  }
}

void RemoteHost::kill(NodeId node) {
  if (!running_.contains(node)) return;
  wire::AgentOrder order;
  order.set_kill(static_cast<uint64_t>(node));
  link_->send(order);
}

void RemoteHost::set_suspended(bool suspended) {
  wire::AgentOrder order;
  order.set_suspended(suspended);
  if (link_) link_->send(order);
}

void RemoteHost::hang_up() {
  if (link_) link_->hang_up();
}

}  // namespace edl
