// `edl serve`: bad requests, access, metrics, swaps and stopping.
#include <array>
#include <atomic>
#include <csignal>
#include <deque>
#include <filesystem>
#include <set>
#include <thread>

#include <fmt/format.h>

#include "core/base/mapped.h"
#include "tests/e2e/clicks.h"
#include "tests/e2e/sample_jobs.h"
#include "tests/e2e/served.h"

namespace edl::test {
namespace {

struct ServedColours : SampleWorkspace {
  ServedColours() { result("train colours.toml --run-dir run"); }

  const std::string good = R"({"records": [{"x": 90, "y": 1}]})";
};

std::string repeated_text(std::string_view text, size_t times) {
  std::string all;
  for (size_t i = 0; i < times; ++i) all += text;
  return all;
}

TEST_CASE("each bad request gets a 4xx that names its fault, and the server goes on") {
  struct BadRequest {
    std::string body;
    int status = 0;
    std::string words;
  };
  const std::string record = R"({"x": 1, "y": 2})";
  const std::vector<BadRequest> requests = {
      {R"({"records": [{"x": 1, "y": }]})", 400, "not JSON at byte 28"},
      {"", 400, "not JSON"},
      {std::string("{\"records\": []}\0{", 17), 400, "byte 16 is NUL"},
      {"[" + record + "]", 400, "the body is not a JSON object"},
      {record, 400, "takes only `records`"},
      {"{}", 400, "no `records`"},
      {R"({"records": {"x": 1}})", 400, "`records` is not a list"},
      {R"({"records": [)" + record + ", [1, 2]]}", 400, "record 2 is not a JSON object"},
      {R"({"records": [)" + record + R"(, {"x": 1}]})", 400, "record 2 has no column `y`"},
      {R"({"records": [{"x": "tall", "y": 2}]})", 400, "`x` holds `tall`"},
      {R"({"records": [{"x": )" + std::string(100'000, '['), 400, "nested deeper"},
      {R"({"records": [)" + repeated_text(record + ',', 10'000) + "{}]}", 413, "10,000 records"},
      {R"({"records": [{"z": [)" + repeated_text("1,", 4'000'000) + "1]}]}", 413,
       "4,000,000 values"},
      {std::string((32 << 20) + 1, ' '), 413, "33,554,432 bytes"}};
  ServedColours edl;
  Served served(edl, "run");
  HttpClient client(served.port());
  const HttpReply before = client.post("/predict", edl.good);
  REQUIRE(Json::parse(before.body)["predictions"][0]["prediction"] == "red");

  for (const BadRequest& request : requests) {
    const HttpReply reply = client.post("/predict", request.body);
    INFO(request.words, ": ", reply.body);
    CHECK(reply.status == request.status);
    const Json error = Json::parse(reply.body).at("error");
    CHECK(error.contains("code"));
    CHECK(contains(error.at("message").get<std::string>(), request.words));
    CHECK(client.post("/predict", edl.good).body == before.body);
  }
  CHECK(client.get("/predict").headers["allow"] == "POST");
  CHECK(client.get("/../job.toml").status == 404);
  CHECK(contains(client.post("/predict", R"({"records": []})").body, R"("predictions":[])"));

  CHECK(served.metric(R"(edl_serve_errors_total{status="400"})") == 11);
  CHECK(served.metric(R"(edl_serve_errors_total{status="413"})") == 3);
  CHECK(served.metric("edl_serve_records_total") == 1 + requests.size());
  CHECK(served.metric("edl_serve_request_duration_seconds_count") == 2 + requests.size());
  served.stop();
}

TEST_CASE("requests that arrive together get the answers that each gets alone, and count once") {
  ServedColours edl;
  Served served(edl, "run");
  const std::string infer =
      fmt::format("/v2/models/{}/infer", served.started()["model_name"].get<std::string>());
  const auto tensors = [](int x, std::string_view more = "") {
    return fmt::format(
        R"({{"inputs": [{{"name": "x", "shape": [2], "datatype": "FP32", "data": [{}, 5]}},
                       {{"name": "y", "shape": [2], "datatype": "FP32", "data": [1, 70]}}]{}}})",
        x, more);
  };
  using Request = std::pair<std::string, std::string>;
  const std::vector<Request> extras = {
      {"/predict", R"({"records": [{"x": 3, "y": 80}]})"},
      {"/predict", R"({"records": [{"x": 1, "y": 2}, {"x": "tall", "y": 2}]})"},
      {"/predict", R"({"records": [{"x": 1, "y": 2}, {"x": 1)"},
      {"/nowhere", edl.good},
      {infer, "{"},
      {infer, tensors(7, R"(, "outputs": [{"name": "none"}])")}};
  for (const Request& extra : extras) {
    INFO(extra.first, " ", extra.second);
    const std::vector<Request> requests = {
        {infer, tensors(90)},   {infer, tensors(60)}, {"/predict", edl.good}, extra, extra,
        {"/predict", edl.good}, {infer, tensors(20)}};
    const double at_first = served.metric("edl_serve_records_total");
    std::vector<std::string> alone;
    alone.reserve(requests.size());
    for (const auto& [path, body] : requests) alone.push_back(served.post(body, path.c_str()).body);
    const double after_alone = served.metric("edl_serve_records_total");
    REQUIRE(after_alone - at_first >= 8);

    CHECK(mapped(served.post_together(requests), &HttpReply::body) == alone);
    CHECK(served.metric("edl_serve_records_total") - after_alone == after_alone - at_first);
  }
}

TEST_CASE("a request that stands for far more work than its size gets a 413") {
  Workspace edl;
  edl.write("train.csv", "a,b,y\n" + repeated_text("p|q,r|s,yes\nq,s|t,no\n", 8));
  edl.write("job.toml", R"(
model = {def = "deepfm", params = "hidden=[2];embedding_dim=1"}
data = {train = "train.csv", label = "y", ids = ["a", "b"]}
features = {a.separator = "|", b.separator = "|", both.cross = ["a", "b"]}
train = {epochs = 1, minibatch_size = 8}
)");
  edl.result("train job.toml --run-dir run");
  const Served served(edl, "run");
  const auto answer_to = [&](const std::string& body, const char* path = "/predict") {
    const HttpReply reply = served.post(body, path);
    return fmt::format("{} {}", reply.status, reply.body);
  };
  const auto check_refused = [](const std::string& answer, std::string_view words) {
    CHECK_MESSAGE((answer.starts_with("413") && contains(answer, words)), answer.substr(0, 200));
  };
  const auto lists = [](const std::string& list, size_t records) {
    return predict_body(std::vector(records, fmt::format(R"({{"a": "{0}", "b": "{0}"}})", list)));
  };
  check_refused(answer_to(lists(std::string((2 << 20) + 1, '|'), 1)), "4,194,304 bytes of text");
  check_refused(answer_to(lists(repeated_text("p|", 315), 101)), "10,000,000 ids");
  const std::string long_name(4000, 'n');
  check_refused(answer_to(fmt::format(R"({{"records": [{{"{}": {{{}"k": 1}}}}]}})", long_name,
                                      repeated_text(R"("k": 1,)", 70'000))),
                "268,435,456 bytes");
  const auto input = [](const std::string& name) {
    return fmt::format(R"({{"name": "{}", "shape": [10000, 0], "datatype": "BYTES"}})", name);
  };
  check_refused(answer_to(fmt::format(R"({{"inputs": [{}, {}, {}]}})", input("a"), input("b"),
                                      input(std::string(1 << 20, 'n'))),
                          "/v2/models/job/infer"),
                "268,435,456 bytes");
  CHECK(answer_to(lists("p|q", 9)).starts_with("200"));
}

TEST_CASE("a tensor that does not fit its shape, its type or the others gets a 4xx") {
  ServedColours edl;
  const Served served(edl, "run");
  const auto error_of = [&](const std::string& input, const std::string& binary = "") {
    const std::string json = fmt::format(
        R"({{"inputs": [{{"name": "y", "shape": [1], "datatype": "INT8", "data": [1]}},
                        {{"name": "x", {}}}]}})",
        input);
    const HttpReply reply =
        HttpClient(served.port())
            .post("/v2/models/colours/infer", json + binary,
                  fmt::format("Inference-Header-Content-Length: {}\r\n", json.size()));
    return fmt::format("{} {}", reply.status, Json::parse(reply.body).value("error", ""));
  };
  const std::string one = R"("shape": [1], "datatype": )";
  const std::string four_bytes = R"(, "parameters": {"binary_data_size": 4})";
  CHECK(error_of(one + R"("FP32")" + four_bytes, "abcd") == "200 ");
  CHECK(contains(error_of(one + R"("FP32")" + four_bytes, "abc"), "past the body's end"));
  CHECK(contains(error_of(one + R"("FP32")" + four_bytes, "abcde"), "1 byte after"));
  CHECK(contains(error_of(one + R"("FP64")" + four_bytes, "abcd"), "its shape needs 8"));
  CHECK(contains(error_of(one + R"("BYTES")" + four_bytes, "abcd"), "fewer strings"));
  CHECK(contains(error_of(one + R"("FP32", "data": [1, 2])"), "400 the input `x` has 2 values"));
  CHECK(contains(error_of(one + R"("float", "data": [1])"), "the datatype `float`"));
  CHECK(contains(error_of(R"("shape": [2], "datatype": "FP32", "data": [1, 2])"), "2 records"));
  CHECK(contains(error_of(R"("shape": [-1], "datatype": "FP32")"), "not a size"));
  CHECK(error_of(R"("shape": [1, 4294967296, 4294967296], "datatype": "FP32")").starts_with("413"));
}

TEST_CASE("serve needs a token beyond loopback, and says when its port is taken") {
  ServedColours edl;
  CHECK(contains(edl.mistake("serve run --host 0.0.0.0 --port 0"), "needs a token"));
  edl.write("token", "s3cret\n");
  Served served(edl, "run --token-file token --verbose");
  CHECK(served.started()["url"] == fmt::format("http://127.0.0.1:{}", served.port()));
  CHECK(lines_of(served.command().out()).size() == 1);
  CHECK(served.post(edl.good).status == 401);
  CHECK(HttpClient(served.port()).get("/metrics").status == 401);
  CHECK(HttpClient(served.port()).get("/v2/health/ready").status == 200);
  const char* header = "Authorization: Bearer s3cret\r\n";
  CHECK(HttpClient(served.port()).post("/predict", edl.good, header).status == 200);
  CHECK(contains(edl.mistake(fmt::format("serve run --port {}", served.port())), "already in use"));
  served.stop();
  CHECK_FALSE(contains(served.command().err() + served.command().out(), "s3cret"));
}

TEST_CASE("SIGTERM lets a request that has begun finish") {
  ServedColours edl;
  Served served(edl, "run");
  HttpClient client(served.port());
  client.send(request_head("POST", "/predict", edl.good.size(), "Expect: 100-continue\r\n"));
  REQUIRE(client.receive().status == 100);
  served.command().signal(SIGTERM);
  served.command().run_until([&] { return served.post(edl.good).status == 0; });
  client.send(edl.good);
  CHECK(client.receive().status == 200);
  CHECK(served.command().wait().status == 0);
}

TEST_CASE("the metrics count each column's missing and unseen values") {
  ClicksWorkspace edl;
  edl.train("run");
  const Served served(edl, "run");
  CHECK(served
            .post(R"({"records": [{"user": "u1", "item": "i1", "price": 1},
                                  {"user": "new", "item": "i1", "price": null},
                                  {"user": null, "item": "i1", "price": "NA"},
                                  {"user": "u2", "item": "i1", "price": 2}]})")
            .status == 200);
  CHECK(served.metric(R"(edl_serve_column_missing_ratio{column="price"})") == 0.5);
  CHECK(served.metric(R"(edl_serve_column_missing_ratio{column="user"})") == 0.25);
  CHECK(served.metric(R"(edl_serve_column_unseen_total{column="user"})") == 1);
  CHECK(served.metric(R"(edl_serve_column_unseen_ratio{column="user"})") == 1.0 / 3);
  CHECK(served.metric("edl_serve_model_version") == 10);
}

/// Asks for the same records again and again, and keeps each distinct answer.
class SteadyClient {
 public:
  SteadyClient(int port, std::string body)
      : thread_([this, port, asked = std::move(body)](const std::stop_token& stop) {
          HttpClient client(port);
          while (!stop.stop_requested()) {
            const HttpReply reply = client.post("/predict", asked);
            const Json answer = Json::parse(reply.body, nullptr, /*allow_exceptions=*/false);
            version_ = reply.status == 200 ? answer["model_version"].get<int64_t>() : INT64_MAX;
            if (answers_.empty() || answers_.back() != reply.body) answers_.push_back(reply.body);
          }
        }) {}

  /// Of the last answer. After a failure no wait for it lasts.
  [[nodiscard]] int64_t version() const { return version_; }
  const std::vector<std::string>& finish() {
    thread_.request_stop();
    thread_.join();
    return answers_;
  }

 private:
  std::atomic<int64_t> version_ = 0;
  std::vector<std::string> answers_;
  std::jthread thread_;
};

TEST_CASE("under load, swaps from a live run lose no request, and each answer is its version's") {
  constexpr int swaps = 6;
  constexpr int users_a_day = 8;
  Workspace edl;
  edl.write("job.toml", R"(
model = {def = "deepfm", params = "hidden=[4];embedding_dim=2"}
data = {train = "days", label = "clicked", ids = ["user", "item"], follow = true, settle_seconds = 0.05}
train = {minibatch_size = 16, grads_to_wait = 1}
checkpoint = {every_steps = 1, keep = 0}
)");
  // Each day is one step, on users of whom half are new.
  const auto add_day = [&](int day) {
    edl.write(fmt::format("days/{}.csv", day), clicks_csv(16, day * users_a_day / 2, users_a_day));
  };
  add_day(0);
  Running training = edl.start("train job.toml --run-dir run");
  training.run_until([&] { return edl.exists("run/checkpoints/version-1"); });

  // All the records make a slow request, and the first few a quick one.
  std::vector<std::string> records;
  records.reserve(1000);
  for (int i = 0; i < 1000; ++i)
    records.push_back(
        fmt::format(R"({{"user": "u{}", "item": "i{}", "price": 9}})", i * 3 % 32, i % 5));
  edl.write("asked.jsonl", fmt::format("{}\n", fmt::join(records, "\n")));
  const std::array<size_t, 3> sizes = {1, 8, records.size()};
  Served served(edl, "run --watch");
  std::deque<SteadyClient> clients;
  for (const size_t size : sizes)
    clients.emplace_back(served.port(), predict_body(std::span(records).first(size)));
  for (int version = 1; version <= 1 + swaps; ++version) {
    if (version > 1) add_day(version - 1);
    for (const SteadyClient& client : clients)
      training.run_until([&] { return client.version() >= version; });
  }
  std::vector<std::vector<std::string>> answers;
  answers.reserve(clients.size());
  for (SteadyClient& client : clients) answers.push_back(client.finish());
  served.stop();
  edl.result("stop run");

  std::set<std::string> distinct;
  for (int version = 1; version <= 1 + swaps; ++version) {
    edl.result(fmt::format(
        "predict --checkpoint run --model-version {} --data asked.jsonl --output out.jsonl",
        version));
    const std::vector<std::string> lines = lines_of(edl.read("out.jsonl"));
    distinct.insert(lines.at(0));
    for (size_t i = 0; i < sizes.size(); ++i) {
      REQUIRE(answers[i].size() == 1 + swaps);
      CHECK(answers[i][version - 1] ==
            predict_answer(version, std::span(lines).first(sizes.at(i))));
    }
  }
  CHECK(distinct.size() == 1 + swaps);
}

TEST_CASE("--watch waits for the first checkpoint of a run that is training, and of no other") {
  ClicksWorkspace edl;
  std::filesystem::create_directories(edl.path("dead/checkpoints"));
  CHECK(contains(edl.mistake("serve dead --watch --port 0"), "holds no checkpoint"));

  // An evaluation would save a best checkpoint, so the first one comes with the stop.
  Running training = edl.start(
      "train job.toml --set train.epochs=1000000 --set checkpoint.every_steps=100000000 "
      "--set evaluation.every_steps=100000000");
  training.run_until([&] { return contains(training.err(), "epoch 1/"); });
  CHECK(contains(edl.mistake("serve runs/job --port 0"), "holds no checkpoint"));
  std::array<Running, 2> servers = {edl.start("serve runs/job --watch --port 0"),
                                    edl.start("serve runs/job/001 --watch --port 0")};
  for (Running& server : servers)
    server.run_until([&] { return contains(server.err(), "waiting for a checkpoint"); });
  edl.result("stop runs/job");
  for (Running& server : servers)
    server.run_until([&] { return contains(server.out(), "serving version"); });
}

TEST_CASE("a damaged checkpoint leaves the old model serving, and a later whole one takes over") {
  namespace fs = std::filesystem;
  ClicksWorkspace edl;
  edl.train("run");
  fs::copy(edl.path("run"), edl.path("watched"), fs::copy_options::recursive);
  Served served(edl, "watched --watch");
  const std::string body = R"({"records": [{"user": "u1", "item": "i1", "price": 1}]})";
  const std::string before = served.post(body).body;
  const auto deliver = [&](int epochs, bool is_damaged) {
    const std::string name = fmt::format("/checkpoints/version-{}", 10 * epochs);
    edl.train("run", fmt::format("--resume --set train.epochs={}", epochs));
    fs::copy(edl.path("run" + name), edl.path("staged"));
    if (is_damaged) edl.flip_last_bit("staged/model.safetensors");
    fs::rename(edl.path("staged"), edl.path("watched" + name));
  };

  deliver(2, /*is_damaged=*/true);
  served.command().run_until([&] { return contains(served.command().err(), "damaged"); });
  CHECK(served.metric("edl_serve_watch_warnings_total") == 1);
  CHECK(served.post(body).body == before);

  deliver(3, /*is_damaged=*/false);
  served.command().run_until([&] { return served.metric("edl_serve_model_version") == 30; });
  CHECK(served.post(body).body == Served(edl, "run").post(body).body);
}

}  // namespace
}  // namespace edl::test
