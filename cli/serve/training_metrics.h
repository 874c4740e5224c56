// The HTTP endpoint /metrics of `edl train`.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "core/protocol/message.h"
#include "transport/http/http_service.h"

namespace edl {

/// Answers from the last status that it was given, so a scrape never waits for the cluster.
class TrainingMetrics final : public HttpService {
 public:
  void update(const std::string& run_folder, wire::RunStatus status);

  /// Only checks the path and method. The metrics are left to `answer`, since listing the run's
  /// checkpoints on disk may be slow.
  std::optional<HttpResponse> answer_quickly(const HttpRequest& request, size_t thread) override;
  HttpResponse answer(const HttpRequest& request, size_t thread) override;
  [[nodiscard]] HttpResponse response_for_failure(const HttpRequest& request,
                                                  const Diagnostic& failure) const override;

 private:
  std::mutex mutex_;  // Guards `run_` and `status_`.
  std::string run_;   // The training run's folder. Empty until the cluster starts.
  wire::RunStatus status_;
};

}  // namespace edl
