// A job over ssh gives the local job's results, though the hosts share no folder.
#include <filesystem>

#include "tests/e2e/multi_host_jobs.h"
#include "tests/e2e/sample_jobs.h"

namespace edl::test {
namespace {

using HostNames = std::vector<std::string>;

std::string one_thread(std::string_view job) {
  return std::string(job) + "[cluster]\nthreads = 1\n";
}

}  // namespace

TEST_CASE("a job over ssh trains the local weights, with tables streamed to and from checkpoints") {
  SshWorkspace edl;
  edl.write_job("hosts = ['node1', 'root@node2:2222', 'node3']\nworkers = 3\nservers = 2");

  const Json first = edl.result("train job.toml --run-dir run --set train.max_steps=20");
  edl.await_no_processes();
  edl.check_local_digest(first);
  CHECK(edl.result("checkpoint inspect run")["weights_digest"] == first["weights_digest"]);
  CHECK(contains(edl.read("run/logs/server-1.log"), "on root@node2:2222"));
  CHECK(contains(edl.read("run/logs/server-1.log"), "streamed"));
  CHECK(contains(edl.read("run/logs/worker-0.log"), "on node1"));
  CHECK_FALSE(std::filesystem::exists(edl.path_on("node1", "run")));

  const Json second =
      edl.result("train job.toml --run-dir run --resume --servers 3 --set train.max_steps=30");
  CHECK(second["start_version"] == 20);
  edl.check_local_digest(second);
}

TEST_CASE("a server that streams its checkpoints links the parts of older ones too") {
  SshWorkspace edl;
  edl.write_job("hosts = ['node1']\nworkers = 1\nservers = 1");

  edl.result(
      "train job.toml --run-dir run --set train.max_steps=42 --set checkpoint.every_steps=20");
  edl.result("train job.toml --run-dir run --resume --set train.max_steps=44");
  CHECK(contains(edl.read("run/logs/server-0.log"), "streamed"));
  const Json last = edl.result("checkpoint inspect run");
  CHECK(2 * last["written_bytes"].get<int64_t>() < last["bytes"].get<int64_t>());
  CHECK(edl.run("checkpoint verify run").status == 0);
}

TEST_CASE("train, evaluate and predict read each host's own copy of the data") {
  SshWorkspace edl;
  edl.write_job("hosts = ['node1', 'node2']", one_thread(colour_job));
  edl.write_everywhere("colours.csv", colour_table(200));
  const std::string here = " --set cluster.launcher=local";

  edl.check_local_digest(edl.result("train job.toml --run-dir run"));
  CHECK_FALSE(std::filesystem::is_empty(edl.hosts().folder().path("node2/cache")));

  const std::string evaluate = "evaluate job.toml --checkpoint run";
  const Json scores = edl.result(evaluate);
  CHECK(scores["records"] == 50);
  CHECK(scores["metrics"] == edl.result(evaluate + here)["metrics"]);

  const std::string predict = "predict job.toml --checkpoint run --data colours.csv";
  const Finished predicted = edl.run(predict);
  CHECK_MESSAGE(lines_of(predicted.out).size() == 201, predicted.err);
  CHECK(predicted.out == edl.run(predict + here).out);
  edl.await_no_processes();
}

TEST_CASE("paths, params and variables reach a host as they were written") {
  const std::string odd = R"(a b 'c' "d" $(echo e) `echo f` $HOME; \ * é 雪)";
  const auto in_toml = [](const std::string& text) { return Json(text).dump(); };
  SshWorkspace edl;
  std::string table = colour_table(200);
  table.replace(0, table.find('\n'), R"(id,x,y,"$(echo é) ""it's""")");
  edl.write_everywhere(odd + "/data.csv", table);
  // Each process builds the model anew, and would refuse any other text for the param.
  edl.write(odd + "/net.toml",
            fmt::format("layer = [{{ type = 'dense', units = '$outputs' }}]\n"
                        "params.note = {{ default = 'none', choices = ['none', {}] }}\n",
                        in_toml(odd)));
  std::filesystem::create_symlink(program_path(), edl.path_on("node1", odd + "/edl"));
  edl.write_job(
      fmt::format("hosts = ['node1']\nworkers = 1\nedl_path = {}\nenv = {{ ODD = {} }}",
                  in_toml(edl.path(odd + "/edl")), in_toml(odd)),
      one_thread(fmt::format(R"([model]
def = "net"
zoo = {}
params = {}

[data]
train = {}
label = {}
key = "id"

[train]
minibatch_size = 4
epochs = 100000
)",
                             in_toml(odd), in_toml("note=" + in_toml(odd)),
                             in_toml(odd + "/data.csv"), in_toml(R"($(echo é) "it's")"))));

  Running training = edl.start_training();
  edl.await_workers(training, 1);
  const TestHosts::Process worker = edl.hosts().process("node1", "role worker 0");
  CHECK(worker.arguments.starts_with(edl.path(odd + "/edl ")));
  CHECK(contains(worker.environment, "ODD=" + odd + " "));
  edl.stop_and_compare(training);
}

TEST_CASE("neither a host's profile nor cluster.env changes the weights") {
  SshWorkspace edl;
  edl.write_on("node1", "edl",
               fmt::format("#!/bin/sh\nGLIBC_TUNABLES=glibc.cpu.hwcaps=-FMA exec '{}' \"$@\"\n",
                           program_path()));
  std::filesystem::permissions(edl.path_on("node1", "edl"), std::filesystem::perms::owner_all);
  edl.write_job(
      "hosts = ['node1']\nworkers = 1\nenv = { EDL_ISA = 'avx2' }\n"
      "edl_path = '" +
          edl.path("edl") + "'",
      R"(model = { def = "mlp", params = "hidden=[256,256]" }
data.train = "synthetic:512"
train = { minibatch_size = 128, epochs = 1 }

[cluster]
threads = 2
)");

  edl.check_local_digest(edl.result("train job.toml"));
}

TEST_CASE("hosts get the processes that they ask for, and those on one host share memory") {
  SshWorkspace edl;
  edl.write_job(
      "hosts = [{ host = 'node1', workers = 2, servers = 0 },\n"
      "         { host = 'node2', workers = 1, servers = 1 }]");
  Running training = edl.start_training();
  edl.await_workers(training, 3);

  CHECK(edl.hosts_of("worker") == HostNames{"node1", "node1", "node2"});
  CHECK(edl.hosts_of("server") == HostNames{"node2"});
  CHECK(edl.hosts_of("master") == HostNames{"front"});
  const auto links_of = [&](std::string_view host, std::string_view role) {
    return shell_output(
        fmt::format("grep edl-rings /proc/{}/maps | wc -l", edl.hosts().process(host, role).pid));
  };
  CHECK(links_of("node2", "role server") == "1");
  CHECK(links_of("node1", "role worker 0") == "0");
}

TEST_CASE("edl scale adds and drops hosts, and replays no step for it") {
  SshWorkspace edl;
  edl.write_job("hosts = ['node1']\nworkers = 1");
  Running training = edl.start_training();
  edl.await_workers(training, 1);

  edl.result("scale run --add-host node2");
  CHECK(edl.hosts_of("worker") == HostNames{"node1", "node2"});

  CHECK(contains(edl.mistake("scale run --add-host node3:23"), "Connection refused"));
  CHECK(contains(edl.mistake("scale run --add-host=-oops"), "starts with `-`"));
  CHECK(contains(edl.mistake("scale run --drop-host node1 --drop-host node2"), "no host"));

  const Json after = edl.result("scale run --drop-host node1");
  CHECK(after["hosts"] == Json::parse(R"([{"name": "node2", "state": "up"}])"));
  CHECK(edl.hosts_of("server") == HostNames{"node2"});
  training.run_until([&] {
    return std::ranges::count(edl.hosts().processes(), "node1", &TestHosts::Process::host) == 0;
  });
  edl.await_workers(training, 2);
  CHECK(edl.stop_and_compare(training)["steps_replayed"] == 0);
}

TEST_CASE("tensors of several chunks, sent ahead of the push, arrive whole under both strategies") {
  SshWorkspace edl;
  edl.write_job("hosts = ['node1', 'node2', 'node3']\nworkers = 3", one_thread(R"([model]
def = "mlp"
params = "hidden=[1024,1024]"

[data]
train = "synthetic:48"

[train]
minibatch_size = 4
grads_to_wait = 3
)"));
  const Json served = edl.result("train job.toml");
  edl.check_local_digest(served);
  CHECK(edl.result("train job.toml --set cluster.strategy=allreduce")["weights_digest"] ==
        served["weights_digest"]);
}

}  // namespace edl::test
