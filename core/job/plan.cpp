// Serialises a Plan (the job, features, model and data that all processes of a cluster share) so
// that it can be handed to each process. The serialised form is a `sent::Plan` protobuf.
#include "core/job/plan.h"

#include "core/job/layer_output.h"
#include "core/job/plan.pb.h"
#include "core/job/planning.h"
#include "core/job/segment_log.h"

namespace edl {
namespace {

void write_prepared(const PreparedData& data, sent::PreparedData& message) {
  message.set_records(data.records);
  message.set_bad_records(data.bad_records);
  message.set_fingerprint(data.fingerprint);
  message.set_summary(data.summary);
  message.set_locator(data.locator);  // Says where the imported records are stored.
}

PreparedData read_prepared(const sent::PreparedData& message) {
  return {.records = message.records(),
          .bad_records = message.bad_records(),
          .fingerprint = message.fingerprint(),
          .summary = message.summary(),
          .locator = message.locator()};
}

}  // namespace

// What a checkpoint records of its origin.
Provenance Plan::provenance() const {
  return {.job = config::to_toml(to_node(job)),
          .model_source = definition.source(),
          .features = features.to_json(),
          .data_fingerprint = train.fingerprint,
          .data_records = train.records};
}

std::string serialize_plan(const Plan& plan) {
  const Provenance provenance = plan.provenance();
  sent::Plan message;
  message.set_purpose(static_cast<int>(plan.purpose));  // Train, evaluate or predict.
  message.set_job(provenance.job);
  message.set_model_source(provenance.model_source);
  message.set_features(provenance.features);
  write_prepared(plan.train, *message.mutable_train());
  // The scoring data is what the model is evaluated on or predicts on.
  if (plan.scoring_data) write_prepared(*plan.scoring_data, *message.mutable_scoring());
  message.set_run_folder(plan.run_folder);
  message.set_checkpoint(plan.checkpoint);
  // A segment is a group of data files that are trained on together.
  message.set_segments(segment_lines(plan.segments));
  message.set_cache_folder(plan.cache_folder);
  sent::OutputOptions& output = *message.mutable_output();
  output.set_path(plan.output.path);
  output.set_json_lines(plan.output.json_lines);
  output.set_parquet(plan.output.parquet);
  // For each column that identifies the output's rows: whether it holds only integers.
  for (const bool integers : plan.output.integer_keys) output.add_integer_keys(integers);
  output.set_raw(plan.output.keeps_formulas);  // In CSV, do not escape spreadsheet formulas.
  output.set_layer(plan.output.layer);
  output.mutable_columns()->Add(plan.output.columns.begin(), plan.output.columns.end());
  return message.SerializeAsString();
}

Plan parse_plan(std::string_view text) {
  sent::Plan message;
  // `output` is serialised last, so a message that has it was not truncated.
  if (!message.ParseFromArray(text.data(), static_cast<int>(text.size())) ||
      !message.has_output()) {
    throw IoError("the plan is damaged");
  }
  const config::Node table = config::parse_toml(message.job(), "the resolved job");
  const CheckedJob checked = check_job(table, {.model_source = message.model_source()});
  Plan plan = make_plan(checked, Features::from_json(message.features()));
  plan.purpose = static_cast<Purpose>(message.purpose());
  plan.train = read_prepared(message.train());
  if (message.has_scoring()) plan.scoring_data = read_prepared(message.scoring());
  plan.run_folder = message.run_folder();
  plan.checkpoint = message.checkpoint();
  plan.segments = segments_from_lines(message.segments());
  plan.cache_folder = message.cache_folder();
  const sent::OutputOptions& output = message.output();
  plan.output = {.path = output.path(),
                 .json_lines = output.json_lines(),
                 .parquet = output.parquet(),
                 .integer_keys = {output.integer_keys().begin(), output.integer_keys().end()},
                 .keeps_formulas = output.raw(),
                 .columns = {output.columns().begin(), output.columns().end()}};
  // If a layer is named, the model ends there and outputs that layer's values as its predictions.
  if (!output.layer().empty()) cut_plan_after_layer(output.layer(), plan);
  return plan;
}

}  // namespace edl
