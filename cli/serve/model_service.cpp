// Routes and answers the HTTP requests to `edl serve`. A served model's `plan` is what stays the
// same from one version to the next: the columns that a request must give, and the job's own
// `plan()`, with its options, features and graph.
#include "cli/serve/model_service.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <memory>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/serve/answers.h"
#include "cli/serve/predict_request.h"
#include "cli/serve/request_body.h"
#include "core/base/text.h"

namespace edl {
namespace {

// A request within this size and this estimated time is quick: its connection's thread answers it.
constexpr size_t quick_body_bytes = 16 << 10;
constexpr double quick_seconds = 0.001;
/// The responses with metrics and with model metadata grow with the model's input columns, and
/// count as quick up to this many columns.
constexpr size_t quick_page_columns = 100;

/// A slow request may only have been descheduled, so one request raises the estimated time per
/// record by at most this factor.
constexpr double max_estimate_growth = 1.25;
constexpr double unknown_seconds = std::numeric_limits<double>::infinity();

constexpr std::string_view models_path = "/v2/models/";

/// Removes `prefix` from the start of `text`, if it is there.
bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool asks_for_predictions(const HttpRequest& request) {
  return request.path == "/predict" ||
         (request.path.starts_with(models_path) && request.path.ends_with("/infer"));
}

/// Runs the predictor, which knows no HTTP, and gives its `request_too_large` errors their status.
const Predictions& predict_within_limits(Predictor& predictor, const ServedModel& model,
                                         const std::function<void(RecordSink&)>& read) {
  try {
    return predictor.predict(model, read);
  } catch (const UserError& error) {
    const Diagnostic& failure = error.diagnostics().front();
    if (failure.code == "request_too_large") throw HttpRefusal(HttpStatus::too_large, failure);
    throw;
  }
}

/// An upper bound on the number of records in a JSON body of /predict. Each record opens with a
/// brace, and so does the body.
int64_t most_records_in(std::string_view body) {
  return std::max<int64_t>(1, std::ranges::count(body, '{') - 1);
}

/// One of the requests that share a minibatch.
struct GroupMember {
  size_t position = 0;                  // Its index among the requests that arrived together.
  std::unique_ptr<InferRequest> infer;  // Null for /predict.
  int64_t records = 0;
};

/// Fills `part` with `part.records` of the records in `all`, from index `first` on. `keys` are the
/// input cells that identify a record, which its prediction repeats.
void copy_records(const Predictions& all, int64_t first, Predictions& part) {
  const auto copy = [&](const auto& from, auto& to) {
    const int64_t width = all.records == 0 ? 0 : std::ssize(from) / all.records;
    to.assign(from.begin() + (first * width), from.begin() + ((first + part.records) * width));
  };
  copy(all.outputs, part.outputs);
  copy(all.keys, part.keys);
}

}  // namespace

// The HTTP server has `threads` threads for connections, and as many again for slow requests.
// `release` is edl's own version.
ModelService::ModelService(const ModelWatcher& watcher, size_t threads, std::string release)
    : watcher_(watcher),
      release_(std::move(release)),
      model_name_(watcher.current()->plan->plan().job.name),
      infer_path_(fmt::format("{}{}/infer", models_path, model_name_)),
      threads_(2 * threads),
      metrics_(2 * threads),
      seconds_per_record_(unknown_seconds) {
  // Builds one thread's state now, so that a model that cannot be served is refused at startup.
  state_for(0, *watcher.current());
}

std::optional<HttpResponse> ModelService::answer_quickly(const HttpRequest& request,
                                                         size_t thread) {
  return route(request, thread, /*must_be_quick=*/true);
}

HttpResponse ModelService::answer(const HttpRequest& request, size_t thread) {
  return route(request, thread, /*must_be_quick=*/false).value();
}

void ModelService::answer_together(std::span<const HttpRequest* const> requests, size_t thread,
                                   std::span<std::optional<HttpResponse>> responses) {
  const std::shared_ptr<const ServedModel> model = watcher_.current();
  ThreadState& state = state_for(thread, *model);
  const AnswerWriter& writer = *state.writer;

  std::vector<GroupMember> group;
  int64_t records = 0;
  for (size_t i = 0; i < requests.size(); ++i) {
    const HttpRequest& request = *requests[i];
    const Call call{.request = request, .thread = thread, .model = *model, .state = state};
    if (request.method != "POST" || !is_quick(call, records + 1)) continue;
    GroupMember member{.position = i};
    if (request.path == infer_path_) {
      member.infer =
          std::make_unique<InferRequest>(request.body, request.header(json_length_header));
    } else if (request.path != "/predict") {
      continue;
    }
    member.records = member.infer ? member.infer->records() : most_records_in(request.body);
    if (member.records > writer.max_records() || !is_quick(call, records + member.records))
      continue;
    records += member.records;
    group.push_back(std::move(member));
  }
  if (group.empty()) return;

  const Predictions& all = run_model(*model, state, [&](RecordSink& sink) {
    for (GroupMember& member : group) {
      if (member.infer) {
        member.infer->read_records(model->plan->input_columns(), sink);
      } else {
        member.records = read_predict_request(requests[member.position]->body,
                                              {.max_records = writer.max_records()}, sink);
      }
    }
  });
  Predictions part;
  for (int64_t first = 0; const GroupMember& member : group) {
    part.records = member.records;
    copy_records(all, first, part);
    first += member.records;
    responses[member.position] =
        member.infer ? writer.infer_answer(*member.infer, model_name_, model->version, part)
                     : writer.predict_answer(model->version, part);
  }
  // The records are counted last: if anything above throws, the HTTP server retries each request by
  // itself, which counts its records.
  metrics_.count_records(thread, model->plan, all);
}

std::optional<HttpResponse> ModelService::route(const HttpRequest& request, size_t thread,
                                                bool must_be_quick) {
  if (is_health_check(request)) return json_response({{"live", true}, {"ready", true}});
  const std::shared_ptr<const ServedModel> model = watcher_.current();
  const Call call{.request = request,
                  .thread = thread,
                  .must_be_quick = must_be_quick,
                  .model = *model,
                  .state = state_for(thread, *model)};
  std::string_view path = request.path;
  if (path == "/predict") return predict(call);
  if (consume(path, models_path)) return route_to_model(call, path);
  if (path != "/metrics" && path != "/v2" && path != "/v2/") {
    refuse_path(request, fmt::format("post records to `/predict`; there are also `/metrics`, "
                                     "`/v2/health/ready` and {}",
                                     backticked(std::string(models_path) + model_name_)));
  }
  expect_get(request);
  if (must_be_quick && model->plan->input_columns().size() > quick_page_columns)
    return std::nullopt;
  if (path == "/metrics") return metrics_.page(*model);
  return json_response({{"name", "edl"},
                        {"version", release_},
                        {"extensions", Json::array({"binary_tensor_data"})}});
}

std::optional<HttpResponse> ModelService::route_to_model(const Call& call, std::string_view rest) {
  const HttpRequest& request = call.request;
  if (!consume(rest, model_name_) || (!rest.empty() && !rest.starts_with('/')))
    refuse_path(request, "the model's name is " + backticked(model_name_));
  const std::string version = std::to_string(call.model.version);
  if (consume(rest, "/versions/") &&
      (!consume(rest, version) || (!rest.empty() && !rest.starts_with('/')))) {
    refuse_path(request, fmt::format("only version {} is served; leave the version out", version));
  }
  if (rest == "/infer") return infer(call);
  if (!rest.empty() && rest != "/ready") refuse_path(request, "a model has `/infer` and `/ready`");
  expect_get(request);
  if (rest == "/ready") return json_response({{"name", model_name_}, {"ready", true}});
  if (call.must_be_quick && call.model.plan->input_columns().size() > quick_page_columns)
    return std::nullopt;
  Json metadata = {
      {"name", model_name_}, {"versions", Json::array({version})}, {"platform", "edl"}};
  metadata.update(call.state.writer->tensor_metadata());
  return json_response(metadata);
}

std::optional<HttpResponse> ModelService::predict(const Call& call) {
  expect_post(call.request);
  const std::string& body = call.request.body;
  if (call.must_be_quick && (!is_quick(call, 1) || !is_quick(call, most_records_in(body))))
    return std::nullopt;
  const AnswerWriter& writer = *call.state.writer;
  const PredictRequestOptions options{.max_records = writer.max_records(),
                                      .has_image = call.state.has_image};
  return writer.predict_answer(call.model.version, run_and_count(call, [&](RecordSink& sink) {
                                 read_predict_request(body, options, sink);
                               }));
}

std::optional<HttpResponse> ModelService::infer(const Call& call) {
  expect_post(call.request);
  if (call.must_be_quick && !is_quick(call, 1)) return std::nullopt;
  const InferRequest request(call.request.body, call.request.header(json_length_header));
  if (call.must_be_quick && !is_quick(call, request.records())) return std::nullopt;
  const AnswerWriter& writer = *call.state.writer;
  expect_at_most(request.records(), writer.max_records(), "record");
  const Predictions& predictions = run_and_count(call, [&](RecordSink& sink) {
    request.read_records(call.model.plan->input_columns(), sink);
  });
  return writer.infer_answer(request, model_name_, call.model.version, predictions);
}

ModelService::ThreadState& ModelService::state_for(size_t thread, const ServedModel& model) {
  ThreadState& state = threads_[thread];
  if (state.writer && state.writer->plan() == model.plan) return state;
  if (state.writer) seconds_per_record_ = unknown_seconds;
  state.writer.emplace(model.plan);
  state.has_image = std::ranges::count(model.plan->input_columns(), InputColumn::Kind::image,
                                       &InputColumn::kind) > 0;
  return state;
}

// A few compressed bytes may decode to a huge image, so no request to an image model is quick.
bool ModelService::is_quick(const Call& call, int64_t records) const {
  return !call.state.has_image && call.request.body.size() <= quick_body_bytes &&
         static_cast<double>(records) * seconds_per_record_ <= quick_seconds;
}

const Predictions& ModelService::run_model(const ServedModel& model, ThreadState& state,
                                           const std::function<void(RecordSink&)>& read) {
  const auto start = std::chrono::steady_clock::now();
  const Predictions& predictions = predict_within_limits(state.predictor, model, read);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  if (predictions.records > 0) {
    seconds_per_record_ = std::min(time.count() / static_cast<double>(predictions.records),
                                   seconds_per_record_ * max_estimate_growth);
  }
  return predictions;
}

const Predictions& ModelService::run_and_count(const Call& call,
                                               const std::function<void(RecordSink&)>& read) {
  const Predictions& predictions = run_model(call.model, call.state, read);
  metrics_.count_records(call.thread, call.model.plan, predictions);
  return predictions;
}

HttpResponse ModelService::response_for_failure(const HttpRequest& request,
                                                const Diagnostic& failure) const {
  if (!request.path.starts_with("/v2")) return error_response(failure);
  // The Open Inference Protocol, which /v2 follows, gives an error as one string.
  return json_response(
      {{"error", failure.message + (failure.hint.empty() ? "" : "; hint: " + failure.hint)}});
}

const char* ModelService::allowed_methods(const HttpRequest& request) const {
  return asks_for_predictions(request) ? "POST" : HttpService::allowed_methods(request);
}

bool ModelService::is_health_check(const HttpRequest& request) const {
  return request.is_get() &&
         (request.path == "/v2/health/live" || request.path == "/v2/health/ready");
}

void ModelService::on_answered(const HttpRequest& request, HttpStatus status, double seconds) {
  if (status != HttpStatus::ok) {
    metrics_.count_error(status);
  } else if (asks_for_predictions(request)) {
    metrics_.count_latency(seconds);
  }
}

}  // namespace edl
