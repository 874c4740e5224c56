#include "transport/launch/agent_link.h"

#include <csignal>

#include <fmt/core.h>

#include "core/base/text.h"

namespace edl {
namespace {

constexpr size_t stderr_tail_bytes = 4000;
/// Added to the job's timeout, for a shell's profile or a scheduler's prologue.
constexpr Seconds time_to_log_in{60};

}  // namespace

AgentLink::AgentLink(std::string host, const HostAccess& access, Seconds timeout,
                     const Poller& poller)
    : AgentLink(std::move(host), access, timeout, poller, Pipes()) {}

AgentLink::AgentLink(std::string host, const HostAccess& access, Seconds timeout,
                     const Poller& poller, Pipes pipes)
    : host_(std::move(host)),
      access_(access),
      timeout_(timeout),
      program_(access.agent_command(host_).words.at(0)),
      command_(access.agent_command(host_), {.input = pipes.input.reader.get(),
                                             .output = pipes.output.writer.get(),
                                             .errors = pipes.errors.writer.get()}),
      channel_(std::move(pipes.output.reader), std::move(pipes.input.writer), poller),
      errors_(std::move(pipes.errors.reader)) {
  set_nonblocking(errors_.get());
  poller.add_reader(errors_.get());
}

std::vector<wire::AgentReport> AgentLink::exchange() {
  std::vector<wire::AgentReport> all;
  for (const std::string& bytes : channel_.exchange()) {
    if (!all.emplace_back().ParseFromString(bytes)) all.pop_back();
  }
  connected_ |= !all.empty();
  return all;
}

std::optional<Diagnostic> AgentLink::fault() {
  const std::optional<int> status = command_.status();
  read_available(errors_.get(), stderr_tail_);
  stderr_tail_.erase(0, stderr_tail_.size() - std::min(stderr_tail_.size(), stderr_tail_bytes));

  const Seconds timeout = connected_ ? timeout_ : timeout_ + time_to_log_in;
  if (!status && channel_.silence() <= timeout) return std::nullopt;
  Diagnostic fault{.message = status
                                  ? fmt::format("`{}` {}", printable(program_), cause_of(*status))
                                  : fmt::format("no answer for {} s", timeout.count())};
  if (const std::string words = access_.last_output(stderr_tail_); !words.empty()) {
    fault.message += fmt::format(" ({})", printable(words));
  }
  if (!connected_) fault.hint = access_.hint_for(host_, status.value_or(SIGKILL));
  return fault;
}

bool AgentLink::was_turned_away() {
  const std::optional<int> status = command_.status();
  return !connected_ && status &&
         access_.was_overloaded(*status, access_.last_output(stderr_tail_));
}

}  // namespace edl
