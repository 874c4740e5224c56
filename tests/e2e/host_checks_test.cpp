// Before anything starts, every host is checked, and all problems are reported together.
#include <algorithm>
#include <filesystem>

#include "tests/e2e/multi_host_jobs.h"
#include "tests/e2e/sample_jobs.h"

namespace edl::test {
namespace {

/// The error about one host, with its hint.
std::string error_about(const std::string& host, const std::string& errors) {
  const size_t start = errors.find("error: " + host + ": ");
  REQUIRE_MESSAGE(start != std::string::npos, host, " is not named in:\n", errors);
  return errors.substr(start, errors.find("error: ", start + 1) - start);
}

}  // namespace

TEST_CASE("a silent host, a closed port, an unknown name and an unknown key are named together") {
  SshWorkspace edl;
  edl.write_job("hosts = ['node1', 'node2', 'node2:23', 'node3', 'node9']");
  ScratchFolder& rig = edl.hosts().folder();
  const std::vector<std::string> known = lines_of(rig.read("known_hosts"));
  rig.write("known_hosts", known[0] + "\n" + known[1] + "\n");
  edl.hosts().cut_off("node1");

  const std::string errors = edl.mistake(fmt::format(
      R"(train job.toml --set "cluster.ssh_options=['-F', '{}', '-o', 'ConnectTimeout=3']")",
      rig.path("ssh_config")));

  CHECK(contains(error_about("node1", errors), "timed out"));
  CHECK(contains(error_about("node2:23", errors), "Connection refused"));
  CHECK(contains(error_about("node3", errors), "Host key verification failed"));
  CHECK(contains(error_about("node3", errors), "ssh node3 true"));
  CHECK(contains(error_about("node9", errors), "Could not resolve"));
  CHECK_FALSE(contains(errors, "error: node2: "));
  CHECK_FALSE(edl.exists("runs"));
  edl.await_no_processes();
}

TEST_CASE("a missing binary and another build are named") {
  SshWorkspace edl;
  edl.write_job("hosts = ['node1', 'node2', 'node3']\nedl_path = '" + edl.path("edl") + "'");
  std::filesystem::create_symlink(program_path(), edl.path_on("node1", "edl"));
  shell_output(
      fmt::format("cp '{0}' '{1}' && echo >>'{1}'", program_path(), edl.path_on("node2", "edl")));

  const std::string errors = edl.mistake("check job.toml --hosts");

  CHECK_FALSE(contains(errors, "node1"));
  CHECK(contains(error_about("node2", errors), "another build"));
  CHECK(contains(error_about("node3", errors), "No such file"));
  CHECK(contains(error_about("node3", errors), "cluster.edl_path"));
}

TEST_CASE("missing data and different data are named, and the check passes once they are right") {
  SshWorkspace edl;
  edl.write_job("hosts = ['node1', 'node2', 'node3']", std::string(colour_job) + "[cluster]\n");
  std::string table = colour_table(200);
  edl.write("colours.csv", table);
  edl.write_on("node1", "colours.csv", table);
  edl.write_on("node2", "colours.csv", table.replace(table.rfind(".25"), 3, ".75"));

  const std::string errors = edl.mistake("train job.toml");

  CHECK_FALSE(contains(errors, "node1"));
  CHECK(contains(error_about("node2", errors), "differ"));
  CHECK(contains(error_about("node3", errors), "colours.csv"));
  edl.write_everywhere("colours.csv", table);
  edl.result("check job.toml --hosts");
}

TEST_CASE("a host that lacks a plug-in is named") {
  SshWorkspace edl;
  edl.write_job("hosts = ['node1', 'node2']");
  const std::filesystem::path plugin =
      std::filesystem::path(program_path()).parent_path() / "tests/libplugin_example.so";
  std::filesystem::copy(plugin, edl.path("own.so"));
  std::filesystem::copy(plugin, edl.path_on("node1", "own.so"));

  const std::string errors = edl.mistake("check job.toml --hosts --set model.zoo=own.so");

  CHECK_FALSE(contains(errors, "node1"));
  CHECK(contains(error_about("node2", errors), "own.so"));
}

TEST_CASE("a host with another CPU passes without a warning") {
  SshWorkspace edl;
  edl.write_job("hosts = ['node1', 'node2']");
  const std::string other = edl.hosts().folder().write("cpuinfo", "model name : Abacus 9\n");
  edl.hosts().run_on("node2", fmt::format("mount --bind '{}' /proc/cpuinfo", other));
  const Finished finished = edl.run("check job.toml --hosts");

  CHECK(finished.status == 0);
  CHECK_MESSAGE(!contains(finished.err, "warning"), finished.err);
}

TEST_CASE("an address that the hosts cannot reach, or that is not this host's, is named") {
  SshWorkspace edl;
  edl.write_job("hosts = ['node1']");
  const auto binding_to = [&](const std::string& address) {
    return edl.mistake("check job.toml --hosts --set cluster.bind_address=" + address);
  };
  CHECK(contains(error_about("node1", binding_to("localhost")), "cannot reach the launching host"));
  CHECK(contains(binding_to("node1"), "cannot listen on"));
  CHECK(contains(binding_to("0.0.0.0"), "not one address"));
}

TEST_CASE("a host's name that ssh could take for an option is refused") {
  SshWorkspace edl;
  for (const char* host : {"-V", "root@-V", "-l@node1", "node1 -V", "$(node1)", "node1:-V"}) {
    edl.write_job(fmt::format("hosts = ['{}']", host));
    CHECK_MESSAGE(contains(edl.mistake("train job.toml"), "is no host"), host);
  }
}

}  // namespace edl::test
