// Moves the weights of a model imported from ONNX into a training run, and afterwards back into the
// `state_dict` of the PyTorch module that the ONNX file was exported from. An embedding table's
// `id_limit` is its number of rows.
#include "core/job/imported_weights.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/finite.h"
#include "core/base/json.h"
#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/checkpoint/catalog.h"
#include "core/checkpoint/safetensors.h"
#include "core/job/warm_start.h"
#include "core/model/imported_model.h"

namespace edl {
namespace {

/// The name that an embedding table's weight has in the ONNX file.
std::string embedding_name(const OnnxModel& onnx, const TableSpec& table) {
  const std::string suffixed = table.name + ".weight";
  const bool has_suffix = std::ranges::count(onnx.weights(), suffixed, &OnnxWeight::name) > 0;
  return has_suffix ? suffixed : table.name;
}

/// The weights as the PyTorch module has them: dense tensors in PyTorch's axis order, and embedding
/// tables as matrices.
std::vector<TensorSpec> module_tensors(const Plan& plan) {
  std::vector<TensorSpec> tensors;
  for (const TensorSpec& tensor : plan.model.layout().tensors)
    tensors.push_back(
        {.name = tensor.name, .shape = tensor.shape, .initializer = tensor.initializer});
  for (const TableSpec& table : plan.model.layout().tables) {
    tensors.push_back({.name = embedding_name(plan.definition.onnx_model()->onnx(), table),
                       .shape = {table.id_limit.value_or(0), table.dim},
                       .initializer = table.initializer});
  }
  return tensors;
}

/// Whether one of `globs`, from `model.init_skip`, matches `tensor`. An embedding table matches by
/// its name with or without `.weight`.
bool is_skipped(const std::vector<std::string>& globs, const TensorSpec& tensor, const Plan& plan) {
  const StateSource source{.skip = globs};
  return source.skips_tensor(tensor.name) ||
         std::ranges::any_of(plan.model.layout().tables, [&](const TableSpec& table) {
           return table.name + ".weight" == tensor.name && source.skips_table(table.name);
         });
}

void check_skip_globs(const Plan& plan, const std::vector<TensorSpec>& tensors,
                      Problems& problems) {
  const std::vector<std::string> names = mapped(tensors, &TensorSpec::name);
  for (const std::string& glob : plan.job.model.init_skip) {
    const auto matches = [&](const TensorSpec& tensor) { return is_skipped({glob}, tensor, plan); };
    if (std::ranges::any_of(tensors, matches)) continue;
    const bool names_module = std::ranges::any_of(
        names, [&](const std::string& name) { return name.starts_with(glob + '.'); });
    problems.add_key_error(
        "model.init_skip",
        backticked(glob) + " in `model.init_skip` matches no tensor and no table",
        names_module ? fmt::format("did you mean {}?", backticked(glob + ".*"))
                     : suggestion(glob, names));
  }
}

}  // namespace

// The file in which a run keeps its initial weights. Empty unless the job trains an ONNX model.
std::string start_weights_path(const Plan& plan) {
  const bool trains_import =
      plan.purpose == Purpose::train && plan.definition.onnx_model() != nullptr;
  return trains_import ? plan.run_folder + "/start.safetensors" : "";
}

StateSource initial_weights_source(FileSystem& files, const Plan& plan) {
  const ModelOptions& model = plan.job.model;
  StateSource source{.path = model.init_from,
                     .with_optimizer = model.init_optimizer,
                     .skip = model.init_skip,
                     .new_run = true,  // The count of steps restarts at 0.
                     .initial_values_file = start_weights_path(plan)};
  if (!model.init_from.empty() && files.is_folder(model.init_from)) {
    // A checkpoint may have been trained on other columns than this job's.
    const Manifest manifest = open_checkpoint(files, model.init_from).manifest;
    source.column_change = column_change(plan, Features::from_json(manifest.provenance.features));
  }
  if (const ImportedModel* imported = plan.definition.onnx_model()) {
    source.tolerated_extra_tensors = imported->onnx().omitted_state_dict_names();
    for (const OnnxBuffer& buffer : imported->onnx().buffers())
      source.tolerated_extra_tensors.push_back(buffer.name);
    for (const OnnxWeight& weight : imported->onnx().weights())
      source.tolerated_extra_tensors.push_back(weight.name);
  }
  return source;
}

Problems check_onnx_start_weights(const Plan& plan) {
  const ModelOptions& model = plan.job.model;
  const OnnxModel& onnx = plan.definition.onnx_model()->onnx();
  Problems problems = onnx.training_problems(model.freeze);
  if (!model.init_from.empty()) return problems;
  if (model.init_optimizer) {
    problems.add_key_error("model.init_optimizer", "an ONNX file holds no state of an optimizer",
                           "set `model.init_from` to a checkpoint, or remove the key");
  }
  const std::vector<TensorSpec> tensors = module_tensors(plan);
  check_skip_globs(plan, tensors, problems);
  for (const TensorSpec& tensor : tensors) {
    if (is_skipped(model.init_skip, tensor, plan) || all_finite(onnx.values(tensor.name).value()))
      continue;
    problems.add_key_error("model.def", backticked(tensor.name) + " holds a NaN or an infinity",
                           "export other weights, or name it in `model.init_skip`");
  }
  return problems;
}

void write_start_weights(FileSystem& files, const Plan& plan) {
  const ModelOptions& model = plan.job.model;
  const std::vector<TensorSpec> tensors = module_tensors(plan);
  std::vector<TensorEntry> entries;
  entries.reserve(tensors.size());
  for (const TensorSpec& tensor : tensors) entries.push_back({tensor.name, "F32", tensor.shape});
  files.remove(start_weights_path(plan));
  SafetensorsWriter writer(files, start_weights_path(plan), entries);
  for (const TensorSpec& tensor : tensors) {
    std::vector<float> values = plan.definition.onnx_model()->onnx().values(tensor.name).value();
    if (model.init_from.empty() && is_skipped(model.init_skip, tensor, plan))
      initialize(tensor, plan.job.seed, values);
    writer.write(values);
  }
  writer.finish();
}

// A model's `source` is text with its ONNX graph and a digest of its weights. Compares `recorded`,
// a checkpoint's source, with that of the file `model.def`, which is read when no source is passed.
bool onnx_file_changed(const ModelOptions& model, const std::string& recorded) {
  return make_disk_file_system()->exists(model.def) &&
         ImportedModel(model, /*source=*/"").as_template().source != recorded;
}

void expect_same_inputs(const ModelOptions& model, const Checkpoint& checkpoint) {
  if (!model.inputs) return;
  const Job recorded = job_from_toml(checkpoint.manifest.provenance.job, checkpoint.folder);
  const std::optional<config::Node>& before = recorded.model.inputs;
  if (before && config::to_toml(*before) == config::to_toml(*model.inputs)) return;
  refuse_key("model.inputs",
             "`model.inputs` cannot be applied: the checkpoint brings the columns of its inputs",
             "remove it, or start from an `edl export` of the checkpoint to .safetensors");
}

// Describes, for users of exported weights, each column's vocabulary or scaling and the classes.
// A feature's `title` is its column's name. If the numeric columns are read as the pixels of an
// image, their scaling is omitted.
FileMetadata encoding_metadata(const Features& features) {
  Json columns = Json::object();
  for (const Feature& feature : features.spec().inputs) {
    if (!feature.vocabulary.empty()) columns[feature.title] = {{"vocabulary", feature.vocabulary}};
    if (feature.type != Feature::Type::numeric || features.spec().image.from_numeric_columns)
      continue;
    if (!feature.takes_signed_log && feature.mean == 0 && feature.scale == 1) continue;
    columns[feature.title] = {
        {"log", feature.takes_signed_log}, {"mean", feature.mean}, {"scale", feature.scale}};
  }
  const auto text = [](const Json& json) {
    return json.dump(-1, ' ', false, Json::error_handler_t::replace);
  };
  FileMetadata metadata = {{"columns", text(columns)}};
  for (const Target& target : features.schema().targets)
    metadata[target.qualified("classes")] = text(target.classes);  // `classes` or `NAME.classes`.
  return metadata;
}

StateDict state_dict_of(const Plan& plan, int64_t steps) {
  const OnnxModel& onnx = plan.definition.onnx_model()->onnx();
  const StateLayout& layout = plan.model.layout();
  StateDict state;
  for (const TableSpec& table : layout.tables) {
    state.matrices[table.name] = {
        embedding_name(onnx, table), "F32", {table.id_limit.value_or(0), table.dim}};
  }
  constexpr std::string_view mean_suffix = "running_mean";
  for (const TensorSpec& tensor : layout.tensors) {
    if (!tensor.name.ends_with(mean_suffix)) continue;
    const int64_t count = tensor.frozen ? 0 : steps;
    const std::string prefix = tensor.name.substr(0, tensor.name.size() - mean_suffix.size());
    state.buffers.push_back({{prefix + "num_batches_tracked", "I64"},
                             {reinterpret_cast<const char*>(&count), sizeof count}});
  }
  for (const OnnxBuffer& buffer : onnx.buffers()) {
    if (std::ranges::count(layout.tensors, buffer.name, &TensorSpec::name) == 0)
      state.buffers.push_back({{buffer.name, buffer.dtype, buffer.shape}, buffer.bytes});
  }
  return state;
}

}  // namespace edl
