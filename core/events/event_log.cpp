// The master's log of training events. It writes metrics.jsonl and TensorBoard's files, and queues
// notices (lines for the user) until the supervisor process confirms that it has received them.
// A version is the model's count of training steps.
#include "core/events/event_log.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/json_text.h"

namespace edl {
namespace {

constexpr size_t notices_per_report = 256;

/// Seconds, rounded to the millisecond.
double rounded_seconds(Seconds time) { return std::round(time.count() * 1000) / 1000; }

std::string events_path(const Plan& plan) { return plan.run_folder + "/metrics.jsonl"; }

std::string text_from(FileSystem& files, const std::string& path, int64_t offset) {
  if (!files.exists(path)) return "";
  const std::unique_ptr<InputFile> file = files.open(path);
  std::string text(std::max<int64_t>(0, file->size() - offset), '\0');
  if (!text.empty()) file->read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

/// A key that is unique among the events of one generation (one start of the job, or one rollback
/// to a checkpoint), so that a replacement master does not write an event twice. Empty for a
/// `progress` event, which may recur.
std::string identity_of(const Json& event) {
  const Json kind = event.value("event", Json());
  if (kind.is_null() || kind == "progress") return "";
  Json identity = Json::array({kind});
  for (const char* field : {"version", "segment", "file", "task", "role", "index", "cause"}) {
    identity.push_back(event.value(field, Json()));
  }
  return identity.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json breakdown_fields(const Breakdown& breakdown, const Target& target) {
  Json fields = {{"classes", breakdown.confusion.empty() ? Json::array() : Json(target.classes)},
                 {"confusion", breakdown.confusion},
                 {"roc", breakdown.roc}};
  if (!target.name.empty()) fields["task"] = target.name;
  if (target.task == Task::regression) {
    fields["residual_histogram"] = breakdown.residual_histogram;
    fields["residual_bands"] = breakdown.residual_bands;
    fields["residual_sample"] = breakdown.residual_sample;
  } else {
    fields["precision_recall"] = breakdown.precision_recall;
    fields["calibration"] = breakdown.calibration;
  }
  return fields;
}

Json metric_directions(const MetricSet& metrics) {
  Json directions = Json::object();
  for (const std::string& name : metrics.names()) {
    const Better better = metrics.better(name);
    // A metric whose ideal value is 1 has no direction.
    if (better != Better::nearer_one) directions[name] = better == Better::higher;
  }
  return directions;
}

}  // namespace

// `launch` is the message that started this master. `outbox` is used only for the current time.
EventLog::EventLog(const RuntimeContext& runtime, const wire::Launch& launch, const Outbox& outbox)
    : runtime_(runtime), launch_(launch), outbox_(outbox) {}

// A replacement master inherits the state that the earlier one last reported. This reads the events
// that were written after that report.
void EventLog::read_earlier_masters_events() {
  const Plan& plan = runtime_.plan;
  plotted_version_ = launch_.inherited().plotted_version();
  file_bytes_ = launch_.inherited().event_bytes();
  try {
    std::istringstream lines(text_from(runtime_.files, events_path(plan), file_bytes_));
    for (std::string line; std::getline(lines, line);) {
      const Json event = parse_object(line);
      if (event.value("generation", Json()) != launch_.generation()) continue;
      if (std::string identity = identity_of(event); !identity.empty()) {
        written_earlier_.insert(std::move(identity));
      } else if (const Json version = event.value("version", Json()); version.is_number()) {
        plotted_version_ = std::max(plotted_version_, version.get<int64_t>());
      }
    }
    tensorboard_.emplace(runtime_.files, plan.run_folder, launch_.generation());
  } catch (const IoError& error) {
    report_lost_events(error);
  }
}

void EventLog::start() {
  if (launch_.has_inherited()) {
    read_earlier_masters_events();
    return;
  }
  if (launch_.rollback()) write("rollback", launch_.version(), Json::object(), Audience::file);
  write("start", launch_.version(),
        {{"servers", launch_.shards()},
         {"higher_is_better", metric_directions(runtime_.plan.metrics)}},
        Audience::file);
  try {
    tensorboard_.emplace(runtime_.files, runtime_.plan.run_folder, launch_.generation(),
                         launch_.version(), outbox_.now);
  } catch (const IoError& error) {
    report_lost_events(error);
  }
}

void EventLog::progress(const ProgressEvent& measured) {
  MetricValues scalars = {{"train/loss", measured.loss},
                          {"train/learning_rate", measured.learning_rate},
                          {"train/records_per_second", measured.records_per_second},
                          {"train/staleness", measured.staleness},
                          {"cluster/workers", static_cast<double>(measured.workers)}};
  Json tables = Json::object();
  for (size_t table = 0; table < measured.table_rows.size(); ++table) {
    const std::string& name = runtime_.plan.model.layout().tables[table].name;
    tables[name] = measured.table_rows[table];
    scalars.emplace_back("table_rows/" + name, static_cast<double>(measured.table_rows[table]));
  }
  write("progress", measured.version,
        {{"epoch", measured.epoch},
         {"loss", or_null(measured.loss)},
         {"records_trained", measured.records_trained},
         {"records_per_second", std::round(measured.records_per_second)},
         {"learning_rate", measured.learning_rate},
         {"staleness", measured.staleness},
         {"workers", measured.workers},
         {"table_rows", tables}},
        Audience::file);
  // TensorBoard gets one value per tag and version, even when training stands still.
  if (measured.version > std::exchange(plotted_version_, measured.version))
    plot(measured.version, scalars);
}

void EventLog::epoch(int64_t epoch, const TrainingState& state) {
  std::optional<double> loss;
  if (state.epoch_weight > 0) loss = state.epoch_loss_sum / state.epoch_weight;
  const Json fields = {{"epoch", epoch}, {"loss", or_null(loss)}, {"records", state.epoch_records}};
  if (write("epoch", state.version, fields, Audience::user)) {
    plot(state.version, {{"train/epoch_loss", loss}});
  }
}

void EventLog::write_scores(Json fields, const std::string& tag_prefix, int64_t version,
                            const ScoringResult& result) {
  Json metrics = Json::object();
  MetricValues scalars;
  for (const auto& [name, value] : result.metrics) {
    metrics[name] = or_null(value);
    scalars.emplace_back(tag_prefix + name, value);
  }
  Json baseline = Json::object();
  for (const auto& [name, value] : result.baseline) baseline[name] = or_null(value);
  fields.update({{"records", result.records}, {"metrics", metrics}, {"baseline", baseline}});
  if (write("evaluation", version, fields, Audience::user)) plot(version, scalars);
}

// Scores on a newly arrived file, before training on it. `segment` numbers such arrivals.
void EventLog::segment_evaluation(size_t segment, const std::string& file, int64_t version,
                                  const ScoringResult& result) {
  write_scores({{"epoch", segment}, {"segment", segment}, {"file", file}}, "segment/", version,
               result);
}

void EventLog::evaluation(int64_t epoch, int64_t version, const ScoringResult& result) {
  write_scores({{"epoch", epoch}}, "validation/", version, result);
  if (runtime_.plan.purpose != Purpose::train) return;
  const std::vector<Target>& targets = runtime_.plan.features.schema().targets;
  for (size_t i = 0; i < result.breakdowns.size(); ++i) {
    write("breakdown", version, breakdown_fields(result.breakdowns[i], targets[i]), Audience::file);
  }
}

void EventLog::checkpoint(int64_t version, const Committed& committed) {
  write("checkpoint", version,
        {{"path", committed.folder},
         {"bytes", committed.bytes},
         {"written_bytes", committed.written_bytes},
         {"weights_digest", committed.weights_digest}},
        Audience::user);
}

void EventLog::early_stop(const TrainingState& state) {
  write("early_stop", state.version,
        {{"monitor", runtime_.plan.job.evaluation.monitor},
         {"best_version", or_null(state.best_version)}},
        Audience::user);
}

void EventLog::finish(const wire::Report& report) {
  write("finish", report.version(),
        {{"status", report.phase() == wire::Report::FINISHED ? "finished" : "stopped"},
         {"records_trained", report.records_trained()},
         {"weights_digest", report.weights_digest()}},
        Audience::file);
}

void EventLog::warn(const std::string& text) {
  runtime_.log.warning(text);
  notify(text, /*is_warning=*/true);
}

// Drops the notices that the supervisor has received, and logs its new faults. `first_notice_` is
// the sequence number of `notices_[0]`, and `first_fault()` that of the update's first fault.
void EventLog::take(const wire::SupervisorUpdate& supervisor_update) {
  for (; first_notice_ < supervisor_update.notices_received() && !notices_.empty();
       ++first_notice_) {
    notices_.pop_front();
  }
  uint64_t number = supervisor_update.first_fault();
  for (const wire::Fault& fault : supervisor_update.faults()) {
    if (number++ < faults_recorded_) continue;
    write("fault", fault.version(),
          {{"role", kind_name(fault.peer().kind())},
           {"index", fault.peer().index()},
           {"host", fault.peer().host()},
           {"cause", fault.cause()}},
          Audience::file);
    faults_recorded_ = number;
  }
}

// Returns whether all the queued notices fit in the report.
bool EventLog::fill_in(wire::Report& report) const {
  report.set_faults_recorded(faults_recorded_);
  report.set_first_notice(first_notice_);
  const size_t count = std::min(notices_.size(), notices_per_report);
  for (size_t i = 0; i < count; ++i) *report.add_notices() = notices_[i];
  return count == notices_.size();
}

// A replacement master reads metrics.jsonl from offset `event_bytes`. That offset stays put while
// this master has yet to reach events that an earlier one wrote, so that none is written twice.
void EventLog::fill_in(wire::MasterState& state) const {
  state.set_event_bytes(written_earlier_.empty() ? file_bytes_ : launch_.inherited().event_bytes());
  state.set_plotted_version(plotted_version_);
}

// Returns false if an earlier master has already written the event.
bool EventLog::write(const char* event, int64_t version, const Json& fields, Audience audience) {
  Json object = {{"event", event},
                 {"generation", launch_.generation()},
                 {"version", version},
                 {"time", rounded_seconds(outbox_.now)},
                 {"seconds", rounded_seconds(outbox_.now - Instant(launch_.began()))}};
  object.update(fields);
  std::string line = object.dump(-1, ' ', false, Json::error_handler_t::replace);
  runtime_.log.info(line);
  const bool is_new = written_earlier_.empty() || written_earlier_.erase(identity_of(object)) == 0;
  if (is_new && runtime_.plan.purpose == Purpose::train) append(line + "\n");
  if (audience == Audience::user) notify(std::move(line), /*is_warning=*/false);
  return is_new;
}

// On a full disk, events are lost but training goes on. Only a failed checkpoint fails the job.
void EventLog::append(const std::string& line) {
  const std::string path = events_path(runtime_.plan);
  try {
    if (!file_) {
      file_bytes_ = runtime_.files.exists(path) ? runtime_.files.open(path)->size() : 0;
      // A kill or a full disk may have cut the last line short.
      const bool cut_short =
          file_bytes_ > 0 && text_from(runtime_.files, path, file_bytes_ - 1) != "\n";
      file_ = runtime_.files.append(path);
      if (cut_short) file_->write_text("\n");
      file_bytes_ += cut_short ? 1 : 0;
    }
    file_->write_text(line);
    file_bytes_ += std::ssize(line);
  } catch (const IoError& error) {
    file_.reset();
    report_lost_events(error);
  }
}

void EventLog::plot(int64_t version, const MetricValues& scalars) {
  try {
    if (tensorboard_) tensorboard_->write(outbox_.now, version, scalars);
  } catch (const IoError& error) {
    tensorboard_.reset();
    report_lost_events(error);
  }
}

void EventLog::report_lost_events(const IoError& error) {
  if (!std::exchange(reported_lost_events_, true))
    warn(fmt::format("events are lost: {}", error.what()));
}

void EventLog::notify(std::string text, bool is_warning) {
  wire::Notice& notice = notices_.emplace_back();
  notice.set_text(std::move(text));
  notice.set_is_warning(is_warning);
}

}  // namespace edl
