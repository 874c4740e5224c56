// Logins succeed through jump hosts, busy servers, slow profiles and the user's own settings.
#include <algorithm>
#include <csignal>
#include <filesystem>

#include <fmt/core.h>

#include "tests/e2e/multi_host_jobs.h"

namespace edl::test {

TEST_CASE("24 hosts behind one jump host all start, and it turns none away") {
  SshWorkspace edl("jump");
  std::vector<std::string> names;
  for (int node = 2; node <= 25; ++node) names.push_back(fmt::format("node{}", node));
  edl.write_job("workers = 24\nworker_timeout_seconds = 600\nhosts = " + Json(names).dump());

  Running training = edl.start_training();
  edl.await_workers(training, 24);

  std::ranges::sort(names);
  CHECK(edl.hosts_of("worker") == names);
  const std::vector<std::string> log = lines_of(edl.hosts().folder().read("node1.log"));
  const auto lines_with = [&](std::string_view words) {
    return std::ranges::count_if(log,
                                 [&](const std::string& line) { return contains(line, words); });
  };
  CHECK(lines_with("Accepted publickey") == 24);
  CHECK(lines_with("MaxStartups") == 0);
  edl.stop_and_compare(training);
}

TEST_CASE("a login that a busy sshd turns away is tried again") {
  SshWorkspace edl;
  edl.write_job("hosts = ['node3']");
  Running pending = edl.start_program("bash", "-c 'exec cat </dev/tcp/node3/22 >&2'");
  pending.run_until([&] { return contains(pending.err(), "SSH-"); });

  Running checking = edl.start("check job.toml --hosts");
  wait_until([&] { return contains(edl.hosts().folder().read("node3.log"), "past MaxStartups"); });
  pending.signal(SIGKILL);

  const Finished finished = checking.wait();
  CHECK_MESSAGE(finished.status == 0, finished.err);
}

TEST_CASE("a jump host's question is not asked, and its failure is named") {
  SshWorkspace edl;
  edl.write_job("hosts = ['node2']");
  ScratchFolder& rig = edl.hosts().folder();
  rig.write("ssh_config", rig.read("ssh_config") + "Host node2\nProxyJump node1\n");
  rig.write("known_hosts", "");
  edl.set_variable("SSH_ASKPASS", edl.write("ask", "#!/bin/sh\ntouch asked\n"));
  edl.set_variable("SSH_ASKPASS_REQUIRE", "force");
  std::filesystem::permissions(edl.path("ask"), std::filesystem::perms::owner_all);

  CHECK(contains(edl.mistake("check job.toml --hosts"), "Host key verification failed"));
  CHECK_FALSE(edl.exists("asked"));
}

TEST_CASE("a login may take longer than the job's timeout") {
  SshWorkspace edl;
  edl.write_job("hosts = ['node1']\nedl_path = '" + edl.path("slow") + "'");
  edl.write_on("node1", "slow",
               fmt::format("#!/bin/sh\nsleep 13\nexec '{}' \"$@\"\n", program_path()));
  std::filesystem::permissions(edl.path_on("node1", "slow"), std::filesystem::perms::owner_all);

  edl.result("check job.toml --hosts");
}

TEST_CASE("a RemoteCommand in the user's config does not keep the agent from starting") {
  SshWorkspace edl;
  edl.write_job("hosts = ['node1']");
  ScratchFolder& rig = edl.hosts().folder();
  rig.write("ssh_config", rig.read("ssh_config") + "RemoteCommand exec bash\nRequestTTY force\n");

  edl.result("check job.toml --hosts");
}

TEST_CASE("the path of edl reaches a host whose login shell is tcsh as it was written") {
  const NeedsTestHosts needs("tcsh");
  const std::string name = R"(new!edl 'a' "b" $c \ * é)";
  SshWorkspace edl;
  edl.write_job("hosts = ['node1']\nedl_path = " + Json(edl.path(name)).dump());
  std::filesystem::create_symlink(program_path(), edl.path_on("node1", name));
  const std::string users = edl.hosts().folder().write(
      "passwd", shell_output("sed \"/^root:/s|[^:]*$|$(command -v tcsh)|\" /etc/passwd") + "\n");
  edl.hosts().run_on("node1", fmt::format("mount --bind '{}' /etc/passwd", users));

  edl.result("check job.toml --hosts");
}

}  // namespace edl::test
