// Several hosts on one machine, made by the scripts in rigs/.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>

#include "tests/support/scratch_folder.h"

namespace edl::test {

/// Without the rights to make namespaces, or without one of the programs, ends the test program
/// with the status that ctest shows as skipped. With CI=true it fails the test instead.
struct NeedsTestHosts {
  explicit NeedsTestHosts(std::string_view programs);
};

/// While this object lives, this process and its children are on the host `front`, from where they
/// can reach the rig's nodes and nothing else.
class TestHosts {
 public:
  /// `rig` names the script, and `argument` follows its folder.
  TestHosts(std::string_view rig, const std::string& argument);
  ~TestHosts();
  TestHosts(const TestHosts&) = delete;
  TestHosts& operator=(const TestHosts&) = delete;

  [[nodiscard]] ScratchFolder& folder() { return folder_; }

  struct Process {
    pid_t pid = 0;  // In this process's pid namespace.
    std::string host;
    std::string name;
    std::string arguments;  // Each followed by a space.
    std::string environment;
  };
  /// Every process on any host, except the rig's own and this one.
  [[nodiscard]] std::vector<Process> processes() const;
  /// The one process on `host` with `words` in its arguments. Fails unless there is exactly one.
  [[nodiscard]] Process process(std::string_view host, std::string_view words) const;

  struct Listener {
    std::string host;
    std::string address;
    int port = 0;
  };
  /// The TCP ports that are open on any host, except sshd's.
  [[nodiscard]] std::vector<Listener> listeners() const;

  /// Runs a command on `host`, and requires status 0.
  void run_on(const std::string& host, const std::string& command) const;

  /// Silently drops every packet to and from the host.
  void cut_off(const std::string& host) const;
  void reconnect(const std::string& host) const;

 private:
  struct Host {
    std::string name;
    std::string proc;  // The /proc folder of its first process.
  };

  ScratchFolder folder_;
  FILE* rig_ = nullptr;  // The rig's stdin. Closing it ends the rig.
  std::vector<Host> hosts_;
  std::vector<int> home_;  // Descriptors of the original namespaces, root and working folder.
};

/// Runs a shell's line, requires status 0, and returns its stdout without the last newline.
std::string shell_output(const std::string& line);

}  // namespace edl::test
