#include "tests/e2e/clicks.h"
#include "tests/e2e/multi_host_jobs.h"

namespace edl::test {

TEST_CASE(
    "workers on other hosts import followed files themselves, and train the replay's weights") {
  SshWorkspace edl;
  edl.write_job("hosts = ['node1', 'node2']\nworkers = 2",
                "model.def = 'deepfm'\ntrain.minibatch_size = 8\n"
                "data = {train = 'days', label = 'clicked', follow = true, settle_seconds = 0.05}\n"
                "[cluster]\n");
  edl.write("days/0.csv", clicks_csv(100, 0, 20));
  CHECK(contains(edl.mistake("check job.toml --hosts"), "there is no folder"));
  edl.write_everywhere("days/0.csv", clicks_csv(100, 0, 20));
  Running training = edl.start_training();
  const auto await_segments = [&](int segments) {
    training.run_until([&] {
      const Json status = edl.status();
      return status.is_object() && status.value("waiting", false) && status["segments"] == segments;
    });
  };
  await_segments(1);
  const std::string second = clicks_csv(100, 20, 20);
  for (const char* host : {"node1", "node2"}) edl.write_on(host, "days/1.csv", second);
  edl.write("days/1.csv", second);
  await_segments(2);
  edl.result("stop run");
  const Json result = training.wait().json();

  CHECK(result["records_trained"] == 200);
  edl.write("local.toml", edl.read("job.toml").substr(0, edl.read("job.toml").find("[cluster]")));
  CHECK(edl.result("train local.toml --replay run")["weights_digest"] == result["weights_digest"]);
}

}  // namespace edl::test
