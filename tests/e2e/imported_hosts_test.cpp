// An imported model trains on hosts that see neither its file nor the run's folder.
#include <filesystem>

#include "tests/e2e/multi_host_jobs.h"

namespace edl::test {

TEST_CASE("an imported model trains the local weights over ssh, though no host has its file") {
  SshWorkspace edl;
  std::filesystem::copy_file(checkout_path("tests/reference/imported/resnet.onnx"),
                             edl.path("net.onnx"));
  edl.write_job("hosts = ['node1', 'node2']\nworkers = 2\nservers = 2",
                "model.def = 'net.onnx'\ndata.train = 'synthetic:64'\ntrain.minibatch_size = 8\n"
                "[cluster]\n");

  const Json outcome = edl.result("train job.toml --run-dir run");

  edl.await_no_processes();
  edl.check_local_digest(outcome);
  CHECK_FALSE(std::filesystem::exists(edl.path_on("node1", "net.onnx")));
}

}  // namespace edl::test
