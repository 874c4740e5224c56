#include "core/onnx/onnx_export.h"

#include <climits>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/hash.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/onnx/layer_forms.h"

namespace edl {
namespace {

[[noreturn]] void refuse_onnx(const std::string& problem, const std::string& remedy) {
  throw UserError({.code = "cannot_export",
                   .message = problem,
                   .hint = remedy + ", or export the weights alone to a `.safetensors` file"});
}

[[noreturn]] void refuse_size() {
  refuse_onnx("the model is too large for an ONNX file, which holds less than 2 GiB",
              "bound its tables with `hash_buckets` or a smaller `embedding_dim`");
}

void check_exportable(const Plan& plan, const StoredModel& checkpoint) {
  for (const GraphNode& node : plan.model.graph().nodes) {
    if (onnx_form_of(node.type) != nullptr) continue;
    refuse_onnx(fmt::format("layer {} has the plug-in type {}, which has no ONNX export",
                            backticked(node.name), backticked(node.type)),
                "train the model with built-in layers");
  }
  if (!plan.job.data.transform.empty()) {
    refuse_onnx(fmt::format("the plug-in transform {} has no ONNX export",
                            backticked(plan.job.data.transform)),
                "train without `data.transform`");
  }
  // Before any row is read. Ids come on top, so the finished model is measured again.
  int64_t floats = plan.model.layout().size;
  for (const StoredTable& table : checkpoint.tables()) floats += table.rows * table.dim;
  if (floats > INT_MAX / static_cast<int64_t>(sizeof(float))) refuse_size();
}

void write_metadata(OnnxWriter& onnx, const Plan& plan, const StoredModel& checkpoint) {
  const Schema& schema = plan.features.schema();
  onnx.add_metadata("task", std::string(task_name(schema.task)));
  onnx.add_metadata("label", plan.features.parts().label.title);
  if (schema.task != Task::regression) {
    onnx.add_metadata("classes",
                      Json(schema.classes).dump(-1, ' ', false, Json::error_handler_t::replace));
  }
  if (!schema.ids.empty()) onnx.add_metadata("id_hash", std::string(id_hash_name));
  if (const std::optional<Manifest>& manifest = checkpoint.manifest()) {
    onnx.add_metadata("model_version", std::to_string(manifest->state.version));
    onnx.add_metadata("weights_digest", manifest->weights_digest);
  }
}

std::string finish_with_predictions(OnnxWriter& onnx, const Schema& schema, const std::string& x) {
  onnx.set_name_prefix("output");
  if (schema.task == Task::regression) {
    const OnnxType type = type_for_spread(schema.label_mean, schema.label_scale);
    const std::string scaled =
        onnx.apply("Mul", {onnx.cast(x, type), onnx.real(schema.label_scale, type)});
    return onnx.finish(
        onnx.reshape(onnx.apply("Add", {scaled, onnx.real(schema.label_mean, type)}), {}), {},
        type);
  }
  // A softmax over (0, logit) is the sigmoid, with tails that ONNX Runtime's own cuts off.
  const std::string logits =
      schema.task == Task::binary ? onnx.apply("Pad", {x, onnx.integers({0, 1, 0, 0})}) : x;
  return onnx.finish(onnx.apply("Softmax", {logits}), {std::ssize(schema.classes)});
}

}  // namespace

std::string export_onnx(const Plan& plan, StoredModel& checkpoint) {
  check_exportable(plan, checkpoint);
  const Graph& graph = plan.model.graph();
  OnnxWriter onnx(plan.job.model.def,
                  graph.schema.task == Task::regression ? "prediction" : "probabilities");
  write_metadata(onnx, plan, checkpoint);
  const MissingValues missing(plan.job.data.missing_values);
  Translation translation(onnx, graph, checkpoint, write_columns(onnx, plan.features, missing));
  for (const GraphNode& node : graph.nodes) {
    onnx.set_name_prefix(node.name);
    translation.add(onnx_form_of(node.type)(translation, node));
  }
  std::string bytes = finish_with_predictions(
      onnx, graph.schema, translation.plain(static_cast<int>(graph.nodes.size()) - 1));
  if (bytes.empty()) refuse_size();
  return bytes;
}

}  // namespace edl
