// Links between hosts admit only the run's own processes, and show nothing to an eavesdropper.
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include <fmt/core.h>

#include "core/protocol/messages.pb.h"
#include "tests/e2e/link_probes.h"
#include "tests/e2e/multi_host_jobs.h"

namespace edl::test {
namespace {

constexpr std::string_view two_linked_hosts = "hosts = ['node1', 'node2']\nworkers = 2\n";

/// The launch spec of the server on node1, read from its stdin, which only its owner can open.
wire::Launch launch_of_server(SshWorkspace& edl) {
  const pid_t pid = edl.hosts().process("node1", "role server").pid;
  std::ifstream launch_spec(fmt::format("/proc/{}/fd/0", pid), std::ios::binary);
  uint64_t size = 0;
  launch_spec.read(reinterpret_cast<char*>(&size), sizeof size);
  std::string bytes(size, '\0');
  launch_spec.read(bytes.data(), std::ssize(bytes));
  wire::Launch launch;
  REQUIRE(launch.ParseFromString(bytes));
  REQUIRE(launch.keys().secret().size() == 64);
  return launch;
}

std::string order_to_stop(uint64_t run) {
  wire::Envelope envelope;
  envelope.set_run(run);
  envelope.mutable_control()->set_stop(true);
  return framed(envelope.SerializeAsString());
}

std::vector<std::string> malformed_messages(const wire::Launch& launch) {
  wire::Envelope push;
  push.set_run(launch.run());
  push.set_generation(launch.generation());
  push.set_sender(999);
  push.mutable_push();
  const std::string without_frames = push.SerializeAsString();
  push.add_frames()->set_size(uint64_t{1} << 45U);
  return {framed(""),
          framed("\xff\xff\xff\xff"),
          "\xff\xff\xff\xff",
          framed(without_frames),
          framed(without_frames, framed("a frame too many")),
          framed(without_frames.substr(0, 5)),
          framed(push.SerializeAsString(), "too short"),
          order_to_stop(launch.run() + 1),
          framed(std::string(size_t{3} << 20U, 'x'))};
}

void check_links_are_guarded(SshWorkspace& edl, Running& training) {
  training.run_until([&] { return !edl.hosts_of("replica").empty(); });
  const wire::Launch launch = launch_of_server(edl);
  const Credentials right{.secret = launch.keys().secret(), .encrypt = launch.keys().encrypt()};
  std::string nearly_right = launch.keys().secret();
  nearly_right.back() = 'x';
  const std::vector<Credentials> strangers = {
      {}, {.secret = nearly_right}, {.secret = launch.keys().secret().substr(0, 32)}};

  const std::vector<TestHosts::Listener> listeners = edl.hosts().listeners();
  REQUIRE(listeners.size() == 5);  // The supervisor, its files, the master, server and replica.
  for (const TestHosts::Listener& listener : listeners) {
    for (const Credentials& stranger : strangers) {
      CHECK_FALSE(is_admitted(listener, stranger, order_to_stop(launch.run())));
    }
    send_raw(listener, greeting() + order_to_stop(launch.run()));
    send_raw(listener, "GET / HTTP/1.0\r\n\r\n");
    for (const std::string& bytes : malformed_messages(launch))
      CHECK(is_admitted(listener, right, bytes));
  }
  training.run_until(edl.advances_by(20));
  CHECK(edl.stop_and_compare(training)["restarts"] ==
        Json{{"worker", 0}, {"server", 0}, {"master", 0}});
}

/// The bytes of a tensor in a safetensors file.
std::string stored_tensor(const std::string& file, const std::string& name) {
  uint64_t header_size = 0;
  std::memcpy(&header_size, file.data(), sizeof header_size);
  const Json offsets = Json::parse(file.substr(8, header_size)).at(name).at("data_offsets");
  const auto first = offsets[0].get<size_t>();
  return file.substr(8 + header_size + first, offsets[1].get<size_t>() - first);
}

}  // namespace

TEST_CASE("strangers get nothing, and malformed messages change nothing") {
  for (const std::string encrypt : {"true", "false"}) {
    INFO("encrypt = ", encrypt);
    SshWorkspace edl;
    edl.write_job(std::string(two_linked_hosts) +
                  "worker_timeout_seconds = 60\nencrypt = " + encrypt);
    Running training = edl.start_training();
    edl.await_workers(training, 2);
    check_links_are_guarded(edl, training);
  }
}

TEST_CASE("a capture holds the weights when links are plain, and no trace of them by default") {
  SshWorkspace edl;
  edl.write_job(two_linked_hosts);
  for (const bool plain : {true, false}) {
    const PacketCapture capture(edl.hosts());
    edl.result(std::string("train job.toml --set train.max_steps=5") +
               (plain ? " --set cluster.encrypt=false" : ""));
    const std::string packets = capture.bytes();

    const std::string file = plain ? "plain.safetensors" : "secret.safetensors";
    edl.result("export runs/job/latest --output " + file);
    const std::string weights = stored_tensor(edl.read(file), "dense_1.bias");
    // A packet's edge may cut through one half, but not through both.
    const size_t half = weights.size() / 2;
    CHECK((contains(packets, weights.substr(0, half)) || contains(packets, weights.substr(half))) ==
          plain);
    CHECK(contains(packets, "checkpoints/") == plain);
    CHECK(packets.size() > 100'000);
  }
}

TEST_CASE("each command makes new keys, exposes them nowhere, and listens only where it must") {
  SshWorkspace edl;
  edl.write_job(std::string(two_linked_hosts) + "port_range = [20100, 20109]");
  const std::map<std::string, std::string> addresses = {
      {"front", "192.0.2.100"}, {"node1", "192.0.2.1"}, {"node2", "192.0.2.2"}};
  std::vector<std::string> secrets;
  for (int command = 0; command < 2; ++command) {
    Running training = edl.start_training("--resume --verbose");
    edl.await_workers(training, 2);
    const std::string secret = secrets.emplace_back(launch_of_server(edl).keys().secret());

    for (const TestHosts::Process& process : edl.hosts().processes()) {
      CHECK_FALSE(contains(process.arguments + process.environment, secret));
    }
    for (const TestHosts::Listener& listener : edl.hosts().listeners()) {
      CHECK(listener.address == addresses.at(listener.host));
      CHECK((listener.port >= 20100 && listener.port <= 20109));
    }
    for (const std::string& top : {edl.path(), edl.hosts().folder().path()}) {
      for (const auto& entry : std::filesystem::recursive_directory_iterator(top)) {
        if (!entry.is_regular_file()) continue;
        std::ostringstream content;
        content << std::ifstream(entry.path()).rdbuf();
        CHECK_MESSAGE(!contains(content.str(), secret), entry.path().string());
      }
    }
    edl.result("stop run");
    const Finished finished = training.wait();
    CHECK_FALSE(contains(finished.out + finished.err, secret));
    edl.await_no_processes();
  }
  CHECK(secrets[0] != secrets[1]);
}

}  // namespace edl::test
