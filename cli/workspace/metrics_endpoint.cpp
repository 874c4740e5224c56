// Serves a training run's metrics to Prometheus over HTTP, for `--metrics-address`.
#include "cli/workspace/metrics_endpoint.h"

#include <utility>

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include "cli/serve/training_metrics.h"
#include "core/base/text.h"
#include "transport/http/http_server.h"
#include "transport/launch/cluster.h"

namespace edl {
namespace {

/// Scrapers are few and send no bodies, and none may hold up the end of the command.
/// `spare_connections` are extra ones for health checks, which this endpoint does not need.
constexpr HttpLimits scrape_limits{.body_bytes = 1 << 10,
                                   .connections = 32,
                                   .spare_connections = 0,
                                   .drain_time = HttpLimits::Time(0)};

ListenAddress parse_metrics_address(const std::string& text) {
  const size_t colon = text.rfind(':');
  int64_t port = 0;
  if (colon == std::string::npos || colon == 0 ||
      !absl::SimpleAtoi(text.substr(colon + 1), &port)) {
    throw command_error(fmt::format("`--metrics-address` cannot read {}", backticked(text)),
                        "write HOST:PORT, such as 127.0.0.1:9464");
  }
  return {text.substr(0, colon), port};
}

}  // namespace

MetricsEndpoint::MetricsEndpoint() = default;
MetricsEndpoint::~MetricsEndpoint() = default;

void MetricsEndpoint::add_to(std::vector<Argument>& arguments) {
  arguments.push_back(
      {"--metrics-address HOST:PORT", &address_, "Answer Prometheus there, on /metrics."});
  access_.add_to(arguments);  // `--token-file` and `--no-auth`.
}

void MetricsEndpoint::open(Console& console) {
  if (address_.empty()) {
    if (access_.token_file.empty() && !access_.no_auth) return;
    throw command_error("`--token-file` and `--no-auth` are only for `--metrics-address`",
                        "add `--metrics-address HOST:PORT`");
  }
  const ListenAddress address = parse_metrics_address(address_);
  HttpOptions options{.access = access_.access_to(address), .limits = scrape_limits};
  Listener listener(address);
  const std::string line = fmt::format("metrics on http://{}/metrics", listener.address().text());
  metrics_ = std::make_unique<TrainingMetrics>();
  server_ = std::make_unique<HttpServer>(std::move(listener), *metrics_, std::move(options));
  if (address.port() == 0) {   // The system chose the port, so the user must be told it.
    console.say_always(line);  // Even with `--quiet`.
  } else {
    console.say(line);
  }
}

// Keeps the metrics up to date with the training run in the folder `run`.
void MetricsEndpoint::follow(const std::string& run, LaunchOptions& launch) {
  if (!metrics_) return;
  launch.on_status = [this, run](wire::RunStatus status) {
    metrics_->update(run, std::move(status));
  };
}

}  // namespace edl
