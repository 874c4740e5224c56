#include "transport/http/http_server.h"

#include <atomic>
#include <deque>
#include <map>
#include <stdexcept>
#include <thread>

#include <doctest/doctest.h>

#include "tests/support/http_client.h"

namespace edl::test {
namespace {

using namespace std::chrono_literals;

/// Answers with the body's length. `/slow` does so from the queue, once it is released, and
/// `/stall` on the connection's thread. In a group of requests, `/group` gets the group's size.
struct LengthService final : HttpService {
  std::optional<HttpResponse> answer_quickly(const HttpRequest& request,
                                             size_t /*thread*/) override {
    if (request.path == "/bug") throw std::logic_error("a bug");
    if (request.path == "/stall") return answer(request, 0);
    if (request.path == "/huge") return HttpResponse{.body = std::string(64 << 20, 'x')};
    if (request.path != "/slow") return HttpResponse{.body = std::to_string(request.body.size())};
    ++deferred;
    return std::nullopt;
  }
  HttpResponse answer(const HttpRequest& request, size_t /*thread*/) override {
    ++begun;
    released.wait(false);
    return {.body = std::to_string(request.body.size())};
  }
  void answer_together(std::span<const HttpRequest* const> requests, size_t /*thread*/,
                       std::span<std::optional<HttpResponse>> responses) override {
    for (size_t i = 0; i < requests.size(); ++i) {
      if (requests[i]->path == "/bug") throw std::logic_error("a bug");
      if (requests[i]->path == "/group")
        responses[i] = HttpResponse{.body = "one of " + std::to_string(requests.size())};
    }
  }
  [[nodiscard]] HttpResponse response_for_failure(const HttpRequest& /*request*/,
                                                  const Diagnostic& why) const override {
    return {.body = why.message};
  }
  [[nodiscard]] bool is_health_check(const HttpRequest& request) const override {
    return request.path == "/health";
  }

  void release() {
    released = true;
    released.notify_all();
  }

  std::atomic<int> deferred = 0;
  std::atomic<int> begun = 0;
  std::atomic<bool> released = false;
};

struct TestServer {
  explicit TestServer(HttpOptions options = {}) {
    Listener listener(ListenAddress("127.0.0.1", 0));
    port = listener.address().port();
    server.emplace(std::move(listener), service, std::move(options));
  }
  ~TestServer() { service.release(); }

  [[nodiscard]] HttpClient client() const { return HttpClient(port); }
  /// A client whose request to `/slow` has reached the server.
  HttpClient slow_client() {
    HttpClient slow(port);
    const int before = service.deferred;
    slow.send(request_head("GET", "/slow", 0));
    while (service.deferred == before) std::this_thread::sleep_for(1ms);
    while (service.begun == 0) std::this_thread::sleep_for(1ms);
    return slow;
  }

  LengthService service;
  int port = 0;
  std::optional<HttpServer> server;
};

TEST_CASE("a connection carries bodies of any framing, one after another, and survives a bug") {
  TestServer t;
  t.service.release();
  HttpClient client = t.client();
  CHECK(client.post("/", "abc").body == "3");
  CHECK(client.post("/slow", std::string(1 << 20, 'x')).body == "1048576");
  CHECK(client.get("/bug").status == 500);
  client.send(
      "POST / HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
      "2\r\nab\r\n3\r\ncde\r\n0\r\n\r\n" +
      request_head("POST", "/slow", 1) + "x" + request_head("GET", "/", 0));
  CHECK(client.receive().body == "5");
  CHECK(client.receive().body == "1");
  CHECK(client.receive().body == "0");
  CHECK(client.post("/", "abc", "Content-Encoding: gzip\r\n").status == 415);
}

TEST_CASE("hundreds of connections that ask at once are all answered") {
  TestServer t({.threads = 2});
  std::deque<HttpClient> clients;
  for (int i = 0; i < 256; ++i) clients.emplace_back(t.port);
  for (int round = 0; round < 3; ++round) {
    for (HttpClient& client : clients) client.send(request_head("GET", "/", 0));
    for (HttpClient& client : clients) REQUIRE(client.receive().status == 200);
  }
}

TEST_CASE("requests that arrive together reach the service in groups of at most 32") {
  const auto answers_to = [](const std::vector<std::string>& paths) {
    TestServer t({.threads = 1});
    std::deque<HttpClient> clients;
    for (size_t i = 0; i < paths.size(); ++i)
      REQUIRE(clients.emplace_back(t.port).get("/").body == "0");
    HttpClient stalling = t.client();
    stalling.send(request_head("GET", "/stall", 0));
    while (t.service.begun == 0) std::this_thread::sleep_for(1ms);
    for (size_t i = 0; i < paths.size(); ++i) clients[i].send(request_head("POST", paths[i], 0));
    t.service.release();
    std::map<std::string, int> counts;
    for (HttpClient& client : clients) ++counts[client.receive().body];
    return counts;
  };
  using Counts = std::map<std::string, int>;
  CHECK(answers_to(std::vector<std::string>(40, "/group")) ==
        Counts{{"one of 32", 32}, {"one of 8", 8}});
  CHECK(answers_to({"/group", "/", "/slow"}) == Counts{{"one of 3", 1}, {"0", 2}});
  CHECK(answers_to({"/group", "/bug", "/group"}) == Counts{{"a bug", 1}, {"0", 2}});
}

TEST_CASE("a body past the limit gets 413, however the client sends it") {
  constexpr size_t limit = 1 << 20;
  TestServer t({.limits = {.body_bytes = limit}});
  HttpClient client = t.client();
  CHECK(client.post("/", std::string(limit, 'x')).status == 200);
  CHECK(client.post("/", std::string(limit + 1, 'x')).status == 413);
  CHECK(client.post("/", std::string(8 * limit, 'x')).status == 413);
  client.send("POST / HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n100001\r\n" +
              std::string(limit + 1, 'x') + "\r\n0\r\n\r\n");
  CHECK(client.receive().status == 413);

  for (const std::string& head : {request_head("POST", "/", limit + 1, "Expect: 100-continue\r\n"),
                                  request_head("POST", "/", size_t{1} << 40U)}) {
    HttpClient waiting = t.client();
    waiting.send(head);
    CHECK(waiting.receive().status == 413);
  }
}

TEST_CASE("large bodies share a budget, which small ones do not need") {
  constexpr size_t large = 600'000;
  TestServer t({.limits = {.buffered_bytes = 1'000'000}});
  {
    HttpClient holder = t.client();
    holder.send(request_head("POST", "/slow", large) + std::string(large, 'x'));
    while (t.service.begun == 0) std::this_thread::sleep_for(1ms);
    HttpReply refused = t.client().post("/", std::string(large, 'x'));
    CHECK(refused.status == 503);
    CHECK(refused.headers["retry-after"] == "1");
    CHECK(t.client().post("/", "small").status == 200);
    t.service.release();
    CHECK(holder.receive().status == 200);
  }
  CHECK(t.client().post("/", std::string(large, 'x')).status == 200);
}

TEST_CASE("slow work holds up no quick request, and its queue is bounded") {
  TestServer t({.limits = {.waiting_requests = 1, .queue_delay = 1h, .queue_time = 1h}});
  HttpClient running = t.slow_client();
  HttpClient waiting = t.slow_client();
  CHECK(t.client().get("/slow").status == 503);
  CHECK(t.client().get("/").status == 200);
  t.service.release();
  CHECK(running.receive().status == 200);
  CHECK(waiting.receive().status == 200);
}

TEST_CASE("a request that has waited too long is refused, and so are those that would follow it") {
  TestServer t({.limits = {.queue_delay = 0ms, .queue_time = 1h}});
  const HttpClient running = t.slow_client();
  const HttpClient waiting = t.slow_client();
  CHECK(t.client().get("/slow").status == 503);

  TestServer impatient({.limits = {.queue_time = 0ms}});
  CHECK(impatient.client().get("/slow").body.ends_with("waited too long"));
}

TEST_CASE("past the limit on connections only health is answered") {
  TestServer t({.limits = {.connections = 1}});
  std::optional<HttpClient> first(t.port);
  REQUIRE(first->get("/").status == 200);
  // A spare connection has little time, which a busy machine may use up.
  const auto status_of = [&](std::string_view path) {
    int status = 0;
    while (status == 0) status = t.client().get(path).status;
    return status;
  };
  CHECK(status_of("/") == 503);
  CHECK(status_of("/health") == 200);
  first.reset();
  while (status_of("/") != 200) std::this_thread::sleep_for(1ms);
}

TEST_CASE("a client that is silent, drips bytes or takes no answer is cut off") {
  const auto drip = [](HttpClient& client) {
    while (client.send("x")) std::this_thread::sleep_for(5ms);
    CHECK(client.receive().status == 0);
  };
  TestServer headers({.limits = {.first_headers_time = 50ms}});
  CHECK(headers.client().receive().status == 0);
  HttpClient in_headers = headers.client();
  in_headers.send("GET / HTTP/1.1\r\nSlow: ");
  drip(in_headers);

  TestServer later({.limits = {.first_headers_time = 1h, .next_headers_time = 50ms}});
  HttpClient idle = later.client();
  CHECK(idle.get("/").status == 200);
  CHECK(idle.receive().status == 0);

  TestServer transfers({.limits = {.first_headers_time = 1h, .transfer_time = 50ms}});
  HttpClient in_body = transfers.client();
  in_body.send(request_head("POST", "/", 1 << 20));
  drip(in_body);
  HttpClient deaf = transfers.client();
  deaf.send(request_head("GET", "/huge", 0));
  std::string filler(1 << 20, 'x');  // Blocks once the server reads no more, until it closes.
  while (deaf.send(filler)) {
  }
  CHECK(deaf.receive().status == 0);
}

TEST_CASE("draining refuses new connections, and answers the requests that have begun") {
  TestServer t({.limits = {.drain_time = 1h}});
  HttpClient idle = t.client();
  REQUIRE(idle.get("/").status == 200);
  HttpClient slow = t.slow_client();
  HttpClient sending = t.client();
  sending.send(request_head("POST", "/", 2, "Expect: 100-continue\r\n"));
  REQUIRE(sending.receive().status == 100);
  t.client().send(request_head("POST", "/", 2) + "x");  // It leaves, so nothing waits for it.

  const std::jthread draining([&] { t.server.reset(); });
  CHECK(idle.receive().status == 0);
  CHECK(t.client().get("/").status == 0);
  sending.send("ab");
  HttpReply last = sending.receive();
  CHECK(last.body == "2");
  CHECK(last.headers["connection"] == "close");
  t.service.release();
  CHECK(slow.receive().status == 200);
}

TEST_CASE("a token guards everything but health") {
  TestServer t({.access = {.token = "secret"}});
  for (const char* header :
       {"", "Authorization: Bearer\r\n", "Authorization: Bearer secre\r\n",
        "Authorization: Bearer secretsecret\r\n", "Authorization: Basic secret\r\n"}) {
    HttpReply reply = t.client().post("/", "body", header);
    CHECK(reply.status == 401);
    CHECK(reply.headers["www-authenticate"] == "Bearer");
  }
  CHECK(t.client().get("/", "authorization: bearer secret\r\nHost: a.example\r\n").status == 200);
  CHECK(t.client().get("/health").status == 200);
}

TEST_CASE("without a token no web page is served, unless the server is open to all") {
  TestServer local;
  TestServer open({.access = {.allows_anyone = true}});
  for (const char* header : {"Origin: https://a.example\r\n", "Origin: null\r\n",
                             "Host: a.example:80\r\n", "Host: 127.0.0.1.a.example\r\n"}) {
    CHECK(local.client().get("/", header).status == 403);
    CHECK(open.client().get("/", header).status == 200);
  }
  for (const char* header : {"Host: LocalHost:80\r\n", "Host: [::1]:80\r\n", "Host: 127.0.0.2\r\n"})
    CHECK(local.client().get("/", header).status == 200);
}

TEST_CASE("loopback is told from other addresses") {
  for (const char* host : {"127.0.0.1", "127.1.2.3", "::1", "[::1]"})
    CHECK(ListenAddress(host, 1).is_loopback());
  for (const char* host : {"0.0.0.0", "0", "::", "192.0.2.1", "::ffff:192.0.2.1"})
    CHECK_FALSE(ListenAddress(host, 1).is_loopback());
  CHECK(ListenAddress("::1", 80).text() == "[::1]:80");
  CHECK_THROWS_AS(ListenAddress("127.0.0.1", 65536), UserError);
}

}  // namespace
}  // namespace edl::test
