// Writes a trained model as ONNX. A target is one thing that the model predicts, and its
// `qualified(x)` is `NAME.x`, or `x` if it has no name. An export returns its files' size, or
// nothing if the model is too large. An `OnnxDataFile` holds ONNX's external data.
#include "core/onnx/onnx_export.h"

#include <climits>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/hash.h"
#include "core/base/json.h"
#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/graph/layer_cut.h"
#include "core/onnx/translation.h"

namespace edl {
namespace {

void check_exportable(const Plan& plan) {
  if (!plan.job.data.transform.empty()) {
    refuse_onnx(fmt::format("the plug-in transform {} has no ONNX export",
                            backticked(plan.job.data.transform)),
                "train without `data.transform`");
  }
}

/// Estimates the model's size as a single ONNX file, without reading any embedding rows.
int64_t estimated_onnx_bytes(const Plan& plan, const StoredModel& checkpoint) {
  constexpr int64_t float_bytes = sizeof(float);
  // The size of one entry in the ONNX `LabelEncoder` that maps hashed ids to embedding rows.
  constexpr int64_t hashed_id_bytes = 15;
  int64_t bytes = plan.model.layout().size * float_bytes;
  const Graph& graph = plan.model.graph();
  // If the output is an inner layer, only the embedding tables that it depends on are exported.
  const std::optional<int> layer = find_layer(graph, plan.output.layer);
  const std::vector<bool> is_read = layer ? layer_dependencies(graph, *layer).tables
                                          : std::vector<bool>(graph.layout.tables.size(), true);
  for (size_t i = 0; i < is_read.size(); ++i) {
    const StoredTable* table = checkpoint.find_table(graph.layout.tables[i].name);
    if (is_read[i] && table != nullptr)
      bytes += table->rows * ((table->dim * float_bytes) + hashed_id_bytes);
  }
  return bytes;
}

void write_metadata(OnnxWriter& onnx, const Plan& plan, const StoredModel& checkpoint) {
  const Schema& schema = plan.features.schema();
  for (const Target& target : schema.targets) {
    if (target.layer_width > 0) {  // The output is a layer's raw values, and not a prediction.
      onnx.add_metadata("layer", target.name);
      continue;
    }
    onnx.add_metadata(target.qualified("task"), std::string(task_name(target.task)));
    // `label.name` and `target.task_name` are the NAME of a [task.NAME] table in the job, or empty.
    // `label.title` is the label column's name.
    for (const LabelFeature& label : plan.features.spec().labels) {
      if (label.name == target.task_name) onnx.add_metadata(target.qualified("label"), label.title);
    }
    if (target.classes.empty()) continue;
    onnx.add_metadata(target.qualified("classes"),
                      Json(target.classes).dump(-1, ' ', false, Json::error_handler_t::replace));
  }
  if (!schema.ids.empty()) onnx.add_metadata("id_hash", std::string(id_hash_name));
  if (const std::optional<Manifest>& manifest = checkpoint.manifest()) {
    onnx.add_metadata("model_version", std::to_string(manifest->state.version));
    onnx.add_metadata("weights_digest", manifest->weights_digest);
  }
}

std::string output_name(const Target& target) {
  if (target.layer_width > 0) return target.name;
  return target.qualified(target.classes.empty() ? "prediction" : "probabilities");
}

/// `x` names the ONNX value that holds the model's raw outputs for `target`. The shapes given to
/// `onnx` leave out the batch axis.
void write_predictions(OnnxWriter& onnx, const Target& target, const std::string& x) {
  onnx.set_name_prefix("output");
  if (target.layer_width > 0) {
    onnx.output(x, {target.layer_width});
    return;
  }
  if (target.task == Task::retrieval) {
    onnx.output(onnx.reshape(x, {}), {});
    return;
  }
  if (target.task == Task::regression) {
    // The type is float64 if the labels are so far from zero that float32 would blur them.
    const OnnxType type = type_for_spread(target.label_mean, target.label_scale);
    const std::string scaled =
        onnx.apply("Mul", {onnx.cast(x, type), onnx.real(target.label_scale, type)});
    std::string value = onnx.apply("Add", {scaled, onnx.real(target.label_mean, type)});
    if (target.min_prediction) {
      value = onnx.apply("Max", {value, onnx.real(*target.min_prediction, type)});
    }
    onnx.output(onnx.reshape(value, {}), {}, type);
    return;
  }
  // A softmax over (0, logit) is the sigmoid. ONNX Runtime's `Sigmoid` is avoided, since it loses
  // probabilities that are very close to 0 or 1.
  const std::string logits =
      target.task == Task::binary ? onnx.apply("Pad", {x, onnx.integers({0, 1, 0, 0})}) : x;
  onnx.output(onnx.apply("Softmax", {logits}), {std::ssize(target.classes)});
}

std::optional<int64_t> write_onnx_model(const Plan& plan, StoredModel& checkpoint, OutputFile& file,
                                        std::optional<OnnxDataFile> data) {
  check_exportable(plan);
  const Graph& graph = plan.model.graph();
  const Schema& schema = plan.features.schema();
  // The job's `model.def`, which names the model, also names the ONNX graph.
  OnnxWriter onnx(plan.job.model.def, mapped(schema.targets, output_name), std::move(data));
  write_metadata(onnx, plan, checkpoint);
  const MissingValues missing(plan.job.data.missing_values);
  const OnnxInputs inputs = write_columns(onnx, plan.features, missing);
  const std::string logits = write_graph(onnx, graph, checkpoint, inputs);
  for (size_t i = 0; i < schema.targets.size(); ++i) {
    write_predictions(onnx, schema.targets[i],
                      schema.has_named_targets() ? onnx.slice(logits, 1, schema.first_output(i),
                                                              schema.first_output(i + 1))
                                                 : logits);
  }
  return onnx.finish(file);
}

}  // namespace

std::optional<int64_t> export_onnx(const Plan& plan, StoredModel& checkpoint, OutputFile& file) {
  // An ONNX file is one protobuf message, which is limited to 2 GiB.
  if (estimated_onnx_bytes(plan, checkpoint) >= INT_MAX) return std::nullopt;
  return write_onnx_model(plan, checkpoint, file, /*data=*/std::nullopt);
}

int64_t export_onnx_with_data(const Plan& plan, StoredModel& checkpoint, OutputFile& file,
                              const OnnxDataFile& data) {
  if (const std::optional<int64_t> bytes = write_onnx_model(plan, checkpoint, file, data))
    return *bytes;
  refuse_onnx("the model's graph and vocabularies exceed the 2 GiB of an ONNX file",
              "list its largest categories in `data.ids`");
}

}  // namespace edl
