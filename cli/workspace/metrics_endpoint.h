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

  void add_to(std::vector<Argument>& arguments);
  /// Starts to answer. Throws a UserError if the address cannot be used.
  void open(Console& console);
  /// Reports on the run in the folder `run`, once `launch` starts it.
  void follow(const std::string& run, LaunchOptions& launch);

 private:
  std::string address_;
  AccessArguments access_;
  std::unique_ptr<TrainingMetrics> metrics_;
  std::unique_ptr<HttpServer> server_;
};

}  // namespace edl
