// The HTTP server that answers Prometheus for `edl train --metrics-address`.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/workspace/access_arguments.h"

namespace edl {

class HttpServer;
class TrainingMetrics;
struct LaunchOptions;

/// Does nothing unless `--metrics-address` is given.
class MetricsEndpoint {
 public:
  MetricsEndpoint();
  ~MetricsEndpoint();

  /// Adds `--metrics-address` and its authentication options to a command's arguments.
  void add_to(std::vector<Argument>& arguments);
  /// Starts the HTTP server. Throws a UserError if the address cannot be used.
  void open(Console& console);
  /// Sets a callback in `launch` that updates the metrics from the training run in folder `run`.
  void follow(const std::string& run, LaunchOptions& launch);

 private:
  std::string address_;
  AccessArguments access_;
  std::unique_ptr<TrainingMetrics> metrics_;
  std::unique_ptr<HttpServer> server_;
};

}  // namespace edl
