// Starts an agent, the edl process that launches a job's processes on a remote host, through a
// login command such as ssh, and talks to the agent over that command's standard streams.
#include <csignal>

#include <fmt/core.h>

#include "core/base/text.h"
#include "transport/launch/host_access.h"

namespace edl {
namespace {

constexpr size_t stderr_tail_bytes = 4000;
/// Extra time for the agent's first message, since a shell's profile or a scheduler's prologue may
/// run first.
constexpr Seconds time_to_log_in{60};

struct LoginPipes {
  Pipe input;
  Pipe output;
  Pipe errors;
};

/// One login to a host, with the agent at the other end of its standard streams.
class LoginLink final : public AgentLink {
 public:
  LoginLink(std::string host, const LoginAccess& access, Seconds timeout, const Poller& poller,
            LoginPipes pipes)
      : AgentLink(make_pipe_stream(std::move(pipes.output.reader), std::move(pipes.input.writer),
                                   poller)),
        host_(std::move(host)),
        access_(access),
        timeout_(timeout),
        program_(access.agent_command(host_).argv.at(0)),
        command_(access.agent_command(host_), {.input = pipes.input.reader.get(),
                                               .output = pipes.output.writer.get(),
                                               .errors = pipes.errors.writer.get()}),
        errors_(std::move(pipes.errors.reader)) {
    set_nonblocking(errors_.get());
    poller.add_reader(errors_.get());
  }
  // Closes the agent's input first, since the destructor of `command_` kills the login command.
  ~LoginLink() override { hang_up(); }

  [[nodiscard]] std::optional<Diagnostic> fault() override {
    const std::optional<int> status = command_.status();
    read_available(errors_.get(), stderr_tail_);
    stderr_tail_.erase(0, stderr_tail_.size() - std::min(stderr_tail_.size(), stderr_tail_bytes));

    // `has_spoken` tells whether the agent's first message has arrived.
    const Seconds timeout = has_spoken() ? timeout_ : timeout_ + time_to_log_in;
    if (!status && channel().silence() <= timeout) return std::nullopt;
    Diagnostic fault{.message = status ? fmt::format("`{}` {}", printable(program_),
                                                     describe_exit_status(*status))
                                       : fmt::format("no answer for {} s", timeout.count())};
    if (const std::string output = access_.failure_line(stderr_tail_); !output.empty()) {
      fault.message += fmt::format(" ({})", printable(output));
    }
    if (!has_spoken()) fault.hint = access_.hint_for_failed_agent(host_, status.value_or(SIGKILL));
    return fault;
  }

  [[nodiscard]] bool failed_transiently() override {
    const std::optional<int> status = command_.status();
    return !has_spoken() && status &&
           access_.was_overloaded(*status, access_.failure_line(stderr_tail_));
  }

  [[nodiscard]] bool has_ended() override { return command_.status().has_value(); }

 private:
  std::string host_;
  const LoginAccess& access_;
  Seconds timeout_;
  std::string program_;
  ChildProcess command_;
  Descriptor errors_;
  std::string stderr_tail_;  // The end of the command's stderr.
};

}  // namespace

std::unique_ptr<AgentLink> LoginAccess::connect(const std::string& host, Seconds timeout,
                                                const Poller& poller) {
  return std::make_unique<LoginLink>(host, *this, timeout, poller, LoginPipes());
}

}  // namespace edl
