// `edl train --metrics-address`.
#include "tests/e2e/live_job.h"
#include "tests/e2e/sample_jobs.h"
#include "tests/support/http_client.h"

namespace edl::test {
namespace {

TEST_CASE("train's metrics follow the run, its tables, its checkpoints and its faults") {
  FaultInjectionWorkspace w(R"(model.def = "deepfm"
data.train = "synthetic:512"
train.minibatch_size = 32
)");
  w.set_variable("EDL_TOKEN", "secret");
  LiveJob job(w, "run", "--metrics-address 127.0.0.1:0 --workers 2 --set checkpoint.every_steps=4");
  const int port = port_in(job.command().err()).value();
  std::string page;
  const auto reaches = [&](std::string_view name, double least) {
    job.command().run_until([&] {
      page = HttpClient(port).get("/metrics", "Authorization: Bearer secret\r\n").body;
      return sample_of(page, name) >= least;
    });
  };

  reaches("edl_train_checkpoint_version", 4);
  CHECK(sample_of(page, "edl_train_checkpoint_age_seconds").value() < 600);
  CHECK(sample_of(page, R"(edl_train_faults_total{role="worker"})") == 0);
  reaches("edl_train_loss", 1e-9);
  reaches("edl_train_records_per_second", 1e-9);
  const Json status = job.status();
  const Json& table = status.at("tables").at(0);
  reaches(fmt::format("edl_train_table_rows{{table={}}}", table.at("name").dump()),
          table.at("rows"));
  reaches("edl_train_model_version", status.at("model_version"));

  job.kill("worker", 0);
  reaches(R"(edl_train_faults_total{role="worker"})", 1);
  reaches("edl_train_workers", 2);
  CHECK(sample_of(page, "edl_train_workers") == 2);

  CHECK(HttpClient(port).get("/metrics").status == 401);
  CHECK(contains(w.mistake(fmt::format("train job.toml --metrics-address 127.0.0.1:{}", port)),
                 "address already in use"));
  job.stop();
  CHECK_FALSE(contains(job.command().err(), "secret"));
}

TEST_CASE("an address for metrics is checked before a run is made") {
  SampleWorkspace w;
  w.write("empty", "\n");
  const std::string train = "train job.toml --metrics-address ";
  CHECK(contains(w.mistake(train + "0.0.0.0:0"), "needs a token"));
  CHECK(contains(w.mistake(train + "9464"), "HOST:PORT"));
  CHECK(contains(w.mistake(train + "127.0.0.1:0 --token-file empty"), "holds no token"));
  CHECK(contains(w.mistake(train + "127.0.0.1:0 --token-file none"), "no such file"));
  CHECK(contains(w.mistake("train job.toml --no-auth"), "only for `--metrics-address`"));
  CHECK_FALSE(w.exists("runs"));
}

}  // namespace
}  // namespace edl::test
