#include "tests/e2e/served.h"

#include <csignal>
#include <deque>

#include <fmt/format.h>

#include "core/base/mapped.h"

namespace edl::test {

Served::Served(Workspace& edl, const std::string& line)
    : command_(edl.start("serve --json --port 0 --threads 2 " + line)) {
  command_.run_until([&] {
    started_ = Json::parse(command_.out(), nullptr, /*allow_exceptions=*/false);
    return started_.contains("port");
  });
}

HttpReply Served::post(const std::string& body, const char* path) const {
  return HttpClient(port()).post(path, body);
}

std::vector<HttpReply> Served::post_together(
    const std::vector<std::pair<std::string, std::string>>& requests) {
  std::deque<HttpClient> clients;
  for (size_t i = 0; i < requests.size(); ++i)
    REQUIRE(clients.emplace_back(port()).get("/v2/health/ready").status == 200);
  command_.signal(SIGSTOP);
  for (size_t i = 0; i < requests.size(); ++i) {
    const auto& [path, body] = requests[i];
    clients[i].send(request_head("POST", path, body.size()) + body);
  }
  command_.signal(SIGCONT);
  return mapped(clients, &HttpClient::receive);
}

double Served::metric(std::string_view name) const {
  return sample_of(HttpClient(port()).get("/metrics").body, name).value();
}

void Served::stop() {
  command_.signal(SIGTERM);
  const Finished finished = command_.wait();
  REQUIRE_MESSAGE(finished.status == 0, finished.err);
  CHECK(finished.json() == started_);
}

std::string predict_body(std::span<const std::string> records) {
  return fmt::format(R"({{"records": [{}]}})", fmt::join(records, ", "));
}

std::string predict_answer(int64_t version, std::span<const std::string> lines) {
  return fmt::format("{{\"model_version\":{},\"predictions\":[{}]}}\n", version,
                     fmt::join(lines, ","));
}

}  // namespace edl::test
