#include "tests/e2e/test_hosts.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include "tests/e2e/harness.h"

namespace edl::test {
namespace {

constexpr int skipped_status = 77;
constexpr std::string_view with_system_programs = "PATH=$PATH:/usr/sbin:/sbin; ";
constexpr std::array namespace_kinds = {"net", "uts", "mnt"};
constexpr std::array<std::string_view, 6> rig_programs = {"unshare", "bash",  "sshd",
                                                          "munged",  "slurm", "dash"};

/// Empty for a file that is not there, as when its process has just ended.
std::string content_if_any(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::string spaced_words(const std::string& path) {
  std::string text = content_if_any(path);
  std::ranges::replace(text, '\0', ' ');
  return text;
}

std::string link_target(const std::string& path) {
  std::error_code gone;
  return std::filesystem::read_symlink(path, gone);
}

std::vector<int> open_namespaces(const std::string& proc) {
  std::vector<int> descriptors;
  descriptors.reserve(namespace_kinds.size() + 2);
  for (const char* kind : namespace_kinds) {
    descriptors.push_back(
        ::open(fmt::format("{}/ns/{}", proc, kind).c_str(), O_RDONLY | O_CLOEXEC));
  }
  descriptors.push_back(::open((proc + "/root").c_str(), O_RDONLY | O_CLOEXEC));
  descriptors.push_back(::open((proc + "/cwd").c_str(), O_RDONLY | O_CLOEXEC));
  return descriptors;
}

bool enter_namespaces(const std::vector<int>& descriptors) {
  bool entered = ::unshare(CLONE_FS) == 0;  // setns fails if a sanitizer's thread shares this.
  for (size_t kind = 0; kind < namespace_kinds.size(); ++kind) {
    entered &= ::setns(descriptors[kind], 0) == 0;
  }
  // Entering a mount namespace resets a changed root, such as a build chroot's, so restore it.
  entered &= ::fchdir(descriptors[namespace_kinds.size()]) == 0 && ::chroot(".") == 0;
  entered &= ::fchdir(descriptors.back()) == 0;
  for (const int descriptor : descriptors) ::close(descriptor);
  return entered;
}

}  // namespace

NeedsTestHosts::NeedsTestHosts(std::string_view programs) {
  const std::string lacking = shell_output(fmt::format(
      "unshare --net --mount --uts --pid --fork true 2>/dev/null || echo 'root, for namespaces'; "
      "for name in ip nft {}; do command -v $name >/dev/null || echo $name; done",
      programs));
  if (lacking.empty()) return;
  const char* in_ci = std::getenv("CI");
  if (in_ci != nullptr && std::string_view(in_ci) == "true") FAIL("CI lacks: ", lacking);
  fmt::print("skipped, as tests on several hosts need:\n{}\n", lacking);
  std::exit(skipped_status);
}

TestHosts::TestHosts(std::string_view rig, const std::string& argument) {
  const std::string said = folder_.path("rig.out");
  const std::string line =
      fmt::format("exec >'{}' 2>&1; '{}{}' '{}' '{}'; echo ended", said,
                  checkout_path("tests/e2e/rigs/"), rig, folder_.path(), argument);
  rig_ = ::popen(line.c_str(), "we");
  REQUIRE(rig_ != nullptr);
  wait_until([&] {
    const std::string text = content_if_any(said);
    return text.ends_with("ready\n") || text.ends_with("ended\n");
  });
  REQUIRE_MESSAGE(content_if_any(said).ends_with("ready\n"), content_if_any(said));

  for (const std::string name : {"front", "node1", "node2", "node3"}) {
    const std::vector<std::string> pid = lines_of(content_if_any(folder_.path(name + ".pid")));
    if (!pid.empty()) hosts_.push_back({.name = name, .proc = "/proc/" + pid[0]});
  }
  home_ = open_namespaces("/proc/self");
  REQUIRE(enter_namespaces(open_namespaces(hosts_.at(0).proc)));
}

TestHosts::~TestHosts() {
  if (!enter_namespaces(home_)) std::abort();
  ::pclose(rig_);
}

std::vector<TestHosts::Process> TestHosts::processes() const {
  std::map<std::string, std::string> host_by_network;
  for (const Host& host : hosts_) host_by_network[link_target(host.proc + "/ns/net")] = host.name;

  std::vector<Process> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string proc = entry.path();
    const auto pid = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    const auto host = host_by_network.find(link_target(proc + "/ns/net"));
    if (pid == 0 || pid == ::getpid() || host == host_by_network.end()) continue;
    const std::string name = std::filesystem::path(link_target(proc + "/exe")).filename();
    const auto is_named = [&](std::string_view program) { return name.starts_with(program); };
    if (name.empty() || std::ranges::any_of(rig_programs, is_named)) continue;
    found.push_back({.pid = pid,
                     .host = host->second,
                     .name = name,
                     .arguments = spaced_words(proc + "/cmdline"),
                     .environment = spaced_words(proc + "/environ")});
  }
  return found;
}

TestHosts::Process TestHosts::process(std::string_view host, std::string_view words) const {
  std::vector<Process> found = processes();
  std::erase_if(found, [&](const Process& process) {
    return process.host != host || !contains(process.arguments, words);
  });
  REQUIRE_MESSAGE(found.size() == 1, std::string(words));
  return found[0];
}

std::vector<TestHosts::Listener> TestHosts::listeners() const {
  std::vector<Listener> found;
  for (const Host& host : hosts_) {
    const std::string table =
        content_if_any(host.proc + "/net/tcp") + content_if_any(host.proc + "/net/tcp6");
    for (const std::string& row : lines_of(table)) {
      std::string number;
      std::string local;  // ADDRESS:PORT in hexadecimal.
      std::string remote;
      std::string state;
      std::istringstream(row) >> number >> local >> remote >> state;
      if (state != "0A") continue;
      const size_t colon = local.find(':');
      const int port = std::stoi(local.substr(colon + 1), nullptr, 16);
      if (port == 22 || port == 2222) continue;
      const in_addr address{static_cast<in_addr_t>(std::stoul(local.substr(0, 8), nullptr, 16))};
      found.push_back({.host = host.name, .address = ::inet_ntoa(address), .port = port});
    }
  }
  return found;
}

void TestHosts::run_on(const std::string& host, const std::string& command) const {
  const auto found = std::ranges::find(hosts_, host, &Host::name);
  REQUIRE(found != hosts_.end());
  shell_output(fmt::format(
      "nsenter --net={0}/net --mount={0}/mnt --pid={0}/pid --root={0}/../root --wd={0}/../root {1}",
      found->proc + "/ns", command));
}

void TestHosts::cut_off(const std::string& host) const {
  run_on(host,
         "nft 'table inet cut { "
         "chain in { type filter hook input priority 0; iif eth0 drop; }; "
         "chain out { type filter hook output priority 0; oif eth0 drop; }; }'");
}

void TestHosts::reconnect(const std::string& host) const {
  run_on(host, "nft delete table inet cut");
}

std::string shell_output(const std::string& line) {
  FILE* pipe = ::popen((std::string(with_system_programs) + line).c_str(), "re");
  REQUIRE(pipe != nullptr);
  std::string text;
  for (int letter = std::fgetc(pipe); letter != EOF; letter = std::fgetc(pipe)) {
    text += static_cast<char>(letter);
  }
  const int status = ::pclose(pipe);
  REQUIRE_MESSAGE(status == 0, line, "\n", text);
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

}  // namespace edl::test
