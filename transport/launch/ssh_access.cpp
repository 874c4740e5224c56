// Starts the agent (`edl role agent`, which runs a job's processes on a host) through ssh.
#include <algorithm>
#include <cmath>
#include <filesystem>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <sys/wait.h>

#include "core/base/text.h"
#include "transport/launch/host_access.h"

namespace edl {
namespace {

constexpr int ssh_own_failure = 255;  // The exit status when ssh itself fails.
constexpr double shortest_ssh_timeout_seconds = 10;
constexpr double longest_ssh_timeout_seconds = 86400;  // ssh counts milliseconds in 32 bits.

/// Escapes with backslashes, which mean the same to sh, csh and fish. Quotes do not: csh expands a
/// `!` inside them.
std::string word_for_any_shell(std::string_view word) {
  std::string text;
  for (const char letter : word) {
    const bool is_plain = !absl::ascii_isascii(letter) || absl::ascii_isalnum(letter) ||
                          absl::StrContains("/._-", letter);
    if (letter == '\n') {
      text += "'\n'";  // A backslash would join the lines.
    } else {
      if (!is_plain) text += '\\';
      text += letter;
    }
  }
  return text;
}

/// Reaches hosts with the user's own ssh client, config, keys and host key checks.
class SshAccess final : public LoginAccess {
 public:
  explicit SshAccess(const ClusterOptions& cluster)
      : cluster_(cluster), program_(remote_program(cluster)) {}

  [[nodiscard]] std::vector<HostOptions> hosts() const override { return cluster_.hosts; }

  [[nodiscard]] CommandLine agent_command(const std::string& host) const override {
    const HostAddress address = parse_host(host);
    // ssh keeps the first value that it gets for an option.
    std::vector<std::string> words = {"ssh",           "-T", "-o",
                                      "BatchMode=yes", "-o", "RemoteCommand=none"};
    if (!address.port.empty()) words.insert(words.end(), {"-p", address.port});
    words.insert(words.end(), cluster_.ssh_options.begin(), cluster_.ssh_options.end());
    const int64_t timeout =
        std::llround(std::clamp(cluster_.worker_timeout_seconds, shortest_ssh_timeout_seconds,
                                longest_ssh_timeout_seconds));
    // The remote shell parses only the last argument. The agent gets its instructions on stdin.
    words.insert(words.end(),
                 {"-o", fmt::format("ConnectTimeout={}", timeout), "-o",
                  fmt::format("ServerAliveInterval={}", timeout), "--", address.destination,
                  "exec " + word_for_any_shell(program_) + " role agent"});
    // The ssh that logs in to a jump host gets none of these options. The environment variables
    // make its prompts fail too, instead of waiting for the terminal.
    return {.program = "ssh",
            .argv = std::move(words),
            .variables = {"SSH_ASKPASS=false", "SSH_ASKPASS_REQUIRE=force"}};
  }

  /// By default sshd starts to refuse logins when 10 are pending, and one jump host may get them
  /// all.
  [[nodiscard]] int64_t logins_at_once() const override { return 8; }

  /// Returns the last line of ssh's stderr that tells why it failed. Skips the two lines that
  /// follow a jump host's error, which say only that the tunnel has closed.
  [[nodiscard]] std::string failure_line(const std::string& errors) const override {
    std::string reason = last_line(errors);
    for (const absl::string_view line : absl::StrSplit(errors, absl::ByAnyChar("\r\n"))) {
      if (line.empty() || absl::StrContains(line, "UNKNOWN port 65535")) continue;
      if (!absl::StartsWith(line, "kex_exchange_identification")) reason = std::string(line);
    }
    return reason;
  }

  /// A busy sshd hangs up before its greeting, and a quiet ssh then prints nothing. A refused key
  /// does not count as overload, since retrying the login can get the user locked out.
  [[nodiscard]] bool was_overloaded(int status, const std::string& last_output) const override {
    return WIFEXITED(status) && WEXITSTATUS(status) == ssh_own_failure &&
           (last_output.empty() || absl::StrContains(last_output, "Connection closed by") ||
            absl::StrContains(last_output, "Connection reset by"));
  }

  [[nodiscard]] std::string hint_for_failed_agent(const std::string& host,
                                                  int status) const override {
    if (WIFEXITED(status) && WEXITSTATUS(status) != ssh_own_failure) {
      return fmt::format("install this same build at {} there, or set `cluster.edl_path`",
                         backticked(program_));
    }
    const HostAddress address = parse_host(host);
    return fmt::format(
        "`ssh {}{} true` must work with no question asked, about the host's key or "
        "for a password",
        address.port.empty() ? "" : "-p " + address.port + " ", address.destination);
  }

  /// The host's network address is `reached_at`: the address that ssh connected to, which the agent
  /// on that host has reported.
  [[nodiscard]] std::string address_of(const std::string& /*host*/,
                                       const std::string& reached_at) const override {
    return reached_at;
  }

 private:
  const ClusterOptions& cluster_;
  std::string program_;
};

}  // namespace

std::unique_ptr<HostAccess> make_ssh_access(const ClusterOptions& cluster) {
  return std::make_unique<SshAccess>(cluster);
}

std::string remote_program(const ClusterOptions& cluster) {
  return cluster.edl_path.empty() ? std::filesystem::read_symlink(own_executable_path).string()
                                  : cluster.edl_path;
}

}  // namespace edl
