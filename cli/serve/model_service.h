// cli/serve: what edl answers over HTTP: predictions, and metrics for Prometheus. Code in this
// folder may use the clock, prints nothing, and never opens a file that a request names.
//
// This file routes and answers the requests to `edl serve`. Paths under /v2 follow the Open
// Inference Protocol. A quick request is cheap enough for its connection's thread to answer.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/serve/answer_writer.h"
#include "cli/serve/serving_metrics.h"
#include "core/predictor/model_watcher.h"
#include "transport/http/http_service.h"

namespace edl {

/// Each request takes the watcher's current model once, so no answer mixes two versions.
class ModelService final : public HttpService {
 public:
  /// The HTTP server has `threads` threads for connections, and as many for slow requests.
  /// `release` is edl's own version.
  ModelService(const ModelWatcher& watcher, size_t threads, std::string release);

  /// The model's name in the paths of /v2. It is the job's name, and no newer checkpoint changes
  /// it.
  [[nodiscard]] const std::string& model_name() const { return model_name_; }
  [[nodiscard]] ServingMetrics& metrics() { return metrics_; }

  /// Returns nothing if the request is not quick. It then goes to `answer`, on another thread.
  std::optional<HttpResponse> answer_quickly(const HttpRequest& request, size_t thread) override;
  HttpResponse answer(const HttpRequest& request, size_t thread) override;
  /// Runs requests for predictions as one minibatch, as many as are still quick together. Leaves
  /// the other requests' responses unset.
  void answer_together(std::span<const HttpRequest* const> requests, size_t thread,
                       std::span<std::optional<HttpResponse>> responses) override;
  [[nodiscard]] HttpResponse response_for_failure(const HttpRequest& request,
                                                  const Diagnostic& failure) const override;
  [[nodiscard]] const char* allowed_methods(const HttpRequest& request) const override;
  [[nodiscard]] bool is_health_check(const HttpRequest& request) const override;
  void on_answered(const HttpRequest& request, HttpStatus status, double seconds) override;

 private:
  /// What a thread keeps from one request to the next.
  struct ThreadState {
    Predictor predictor;
    std::optional<AnswerWriter> writer;
    bool has_image = false;  // Whether the model takes an image.
  };

  /// A request, with the model and the thread that answer it.
  struct Call {
    const HttpRequest& request;
    size_t thread = 0;
    bool must_be_quick = false;
    const ServedModel& model;
    ThreadState& state;
  };

  std::optional<HttpResponse> route(const HttpRequest& request, size_t thread, bool must_be_quick);
  /// `rest` is the request's path after `/v2/models/`.
  std::optional<HttpResponse> route_to_model(const Call& call, std::string_view rest);
  std::optional<HttpResponse> predict(const Call& call);  // POST /predict
  std::optional<HttpResponse> infer(const Call& call);    // POST to `infer_path_`

  ThreadState& state_for(size_t thread, const ServedModel& model);
  [[nodiscard]] bool is_quick(const Call& call, int64_t records) const;
  /// Predicts for the records that `read` supplies, and updates `seconds_per_record_`.
  const Predictions& run_model(const ServedModel& model, ThreadState& state,
                               const std::function<void(RecordSink&)>& read);
  /// Calls `run_model`, and then adds the records to the metrics.
  const Predictions& run_and_count(const Call& call, const std::function<void(RecordSink&)>& read);

  const ModelWatcher& watcher_;
  std::string release_;
  std::string model_name_;
  std::string infer_path_;  // `/v2/models/NAME/infer`
  std::vector<ThreadState> threads_;
  ServingMetrics metrics_;
  /// An estimate. It is infinite until measured, at startup and after the model's job, input
  /// columns or graph change.
  std::atomic<double> seconds_per_record_;
};

}  // namespace edl
