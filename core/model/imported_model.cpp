// The model of a job whose `model.def` is an ONNX file. Its "source" is the text that a checkpoint
// stores of it: a line with a digest of the weights, and then the graph in Base64. A port is
// one of the ONNX graph's inputs or outputs, and `params` are the job's `model.params`.
#include "core/model/imported_model.h"

#include <algorithm>
#include <filesystem>

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include "core/base/hash.h"
#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/graph/params.h"
#include "core/model/imported_ports.h"
#include "core/ops/ops.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

constexpr std::string_view default_output = "logits";

OnnxModel onnx_of_source(const std::string& source, const std::string& name) {
  std::string bytes;
  if (!absl::Base64Unescape(source.substr(source.find('\n') + 1), &bytes))
    throw_invalid_model("the stored model is damaged", "use another checkpoint");
  return OnnxModel::parse(bytes, name);
}

std::string source_of_onnx(const OnnxModel& onnx) {
  Hasher weights;
  for (const OnnxWeight& weight : onnx.weights()) {
    const std::vector<float> values = onnx.values(weight.name).value_or(std::vector<float>{});
    weights.add(std::as_bytes(std::span(values)));
  }
  return fmt::format("onnx {}\n{}", weights.hex(), absl::Base64Escape(onnx.serialize()));
}

std::vector<std::string> port_names(const std::vector<OnnxPort>& ports) {
  return mapped(ports, &OnnxPort::name);
}

/// What the data must supply for the input `port`.
NamedInput named_input_of(const OnnxPort& port) {
  NamedInput input{.name = port.name,
                   .width = record_width(port),
                   .takes_image = image_shape_of(port).has_value()};
  if (port.type == ElementType::int64) input.kind = NamedInput::Kind::integers;
  if (port.type == ElementType::boolean) input.kind = NamedInput::Kind::booleans;
  if (port.dims.empty() || (!input.takes_image && input.width > max_numeric_width) ||
      (input.width && *input.width < 1)) {
    throw_invalid_model(
        fmt::format("the model's input {} does not take from 1 to {} values for each record",
                    backticked(port.name), with_commas(max_numeric_width)),
        "export a module whose inputs all have the batch as their first axis");
  }
  return input;
}

void read_input_columns(const config::Node& table, std::vector<NamedInput>& inputs) {
  using Kind = config::Node::Kind;
  const char* const example = R"(write it as `inputs = {x = ["age", "pixel*"], ids = "tokens"}`)";
  if (table.kind != Kind::table)
    refuse_key("model.inputs", "`model.inputs` is not a table of the model's inputs", example);
  const std::vector<std::string> names = mapped(inputs, &NamedInput::name);
  for (const config::Node& entry : table.children) {
    const std::string key = "model.inputs." + entry.name;
    const auto input = std::ranges::find(inputs, entry.name, &NamedInput::name);
    if (input == inputs.end()) {
      refuse_key(key, "the model has no input " + backticked(entry.name),
                 suggestion(entry.name, names));
    }
    for (const config::Node& item :
         entry.kind == Kind::array ? entry.children : std::vector{entry}) {
      if (item.kind == Kind::string) input->columns.push_back(item.text);
      if (item.kind == Kind::integer) input->columns.push_back(std::to_string(item.integer));
    }
    if (input->columns.size() != std::max<size_t>(1, entry.children.size()))
      refuse_key(key, backticked(key) + " is not a list of columns", example);
  }
}

}  // namespace

bool names_onnx_file(const std::string& def) { return def.ends_with(".onnx"); }

// Compares two values of `model.def`. ONNX files are compared by name alone, as they may move.
bool names_same_model(const std::string& def, const std::string& recorded) {
  using std::filesystem::path;
  return def == recorded ||
         (names_onnx_file(def) && path(def).filename() == path(recorded).filename());
}

// With an empty `source`, reads the ONNX file.
ImportedModel::ImportedModel(const ModelOptions& options, const std::string& source)
    : options_(options),
      onnx_(source.empty() ? OnnxModel::read(options.def) : onnx_of_source(source, options.def)),
      source_(source.empty() ? source_of_onnx(onnx_) : source) {}

// Gives the model's name, description and params, which are known before any data is read.
ModelTemplate ImportedModel::as_template() const {
  const std::vector<std::string> outputs = port_names(onnx_.outputs());
  ModelTemplate model_template{
      .name = std::filesystem::path(options_.def).filename(),
      .description = "imported, with the inputs " + listed(port_names(onnx_.inputs())),
      .source = source_,
      .defaults = [](const Settings& /*params*/) { return ModelDefaults{}; }};
  if (outputs.size() > 1) {
    model_template.params.push_back(
        {.name = "output",
         .value = std::string(default_output),
         .help = "The output to train: one of " + listed(outputs) + "."});
  }
  return model_template;
}

size_t ImportedModel::output_index(const Settings& params) const {
  const std::vector<std::string> names = port_names(onnx_.outputs());
  if (names.size() == 1) return 0;
  const auto found = std::ranges::find(names, params.text("output"));
  if (found != names.end()) return found - names.begin();
  refuse_key("model.params",
             fmt::format("the model has the outputs {}, and none is {}", listed(names),
                         backticked(params.text("output"))),
             options_.has_tasks
                 ? "name each task's, as in `output = \"NAME\"` in its [task] table"
                 : "name the one to train, as in `params = {output = \"NAME\"}` in [model]");
}

// Returns the index of each task's output, or an empty list if the tasks share one output. A
// `TaskTargets` lists what one task predicts: one target, or one per label of a multi-label column.
std::vector<size_t> ImportedModel::task_output_indexes(
    const std::vector<TaskTargets>& tasks) const {
  const std::vector<std::string> names = port_names(onnx_.outputs());
  const bool job_names_outputs =
      std::ranges::any_of(tasks, [](TaskTargets task) { return !task.front().output.empty(); });
  std::vector<size_t> indexes;
  for (const TaskTargets task : tasks) {
    const Target& target = task.front();
    const std::string& name = target.output.empty() ? target.task_name : target.output;
    const auto found = std::ranges::find(names, name);
    if (found != names.end()) {
      indexes.push_back(found - names.begin());
    } else if (job_names_outputs) {
      refuse_key(target.job_key("output"), "the model has no output " + backticked(name),
                 fmt::format("set `{}` to one of {}", target.job_key("output"), listed(names)));
    }
  }
  return indexes.size() == tasks.size() ? indexes : std::vector<size_t>();
}

// What the model asks of its data. With `takes_ids`, categories come as ids, and not one-hot.
ModelNeeds ImportedModel::needs(const Settings& params) const {
  ModelNeeds needs{.takes_ids = true};
  for (const OnnxPort& port : onnx_.inputs()) {
    needs.onnx_inputs.push_back(named_input_of(port));
    const std::optional<Shape> image = image_shape_of(port);
    if (!image || !needs.onnx_inputs.back().width || !needs.image_shape.empty()) continue;
    if (std::ranges::max(*image) > max_model_image_side) continue;
    needs.image_shape = *image;
  }
  if (needs.onnx_inputs.empty()) throw_invalid_model("the model has no input", "");
  if (options_.inputs) read_input_columns(*options_.inputs, needs.onnx_inputs);
  if (options_.has_tasks) return needs;

  std::optional<int64_t> width = record_width(onnx_.outputs()[output_index(params)]);
  if (!width) {  // The file omits the output's width, or the width depends on dynamic input axes.
    GraphEditor trial(example_schema(needs));
    const Var output = build_outputs(trial)[output_index(params)];
    width = output.rank() > 1 && output.dim(-1).is_fixed() ? output.dim(-1).fixed() : 1;
  }
  if (*width > 1 && *width <= max_classes) needs.fixed_class_count = width;
  return needs;
}

Vars ImportedModel::build_outputs(GraphEditor& editor) const {
  // `model.tables` names the embeddings that the parameter servers keep as sparse tables.
  OnnxBuildOptions options{.server_tables = options_.tables};
  for (const OnnxPort& port : onnx_.inputs()) options.inputs.push_back(feed_input(editor, port));
  return onnx_.build(editor, options);
}

Var ImportedModel::build(GraphEditor& editor, const Settings& params) const {
  const Schema& schema = editor.graph().schema;
  std::vector<TaskTargets> tasks = targets_by_task(schema);
  std::vector<size_t> indexes = task_output_indexes(tasks);
  if (indexes.empty()) {
    tasks = {schema.targets};
    indexes = {output_index(params)};
  } else if (onnx_.outputs().size() > 1 && params.text("output") != default_output) {
    refuse_key("model.params", "the param `output` has no use, since each task has its own output",
               "remove it");
  }
  try {
    const Vars outputs = build_outputs(editor);
    Vars logits;
    for (size_t i = 0; i < tasks.size(); ++i) {
      const std::string& name = onnx_.outputs()[indexes[i]].name;
      editor.begin_layer({.name = name, .type = "output"});
      editor.end_layer(logits.emplace_back(logits_of_output(outputs[indexes[i]], name, tasks[i])));
    }
    return side_by_side(logits);
  } catch (const OperandError& error) {
    throw_invalid_model(fmt::format("the model does not fit its data: {}", error.what()), "");
  }
}

// Makes up a schema that fits the model's inputs, so that the model can be built without data.
Schema ImportedModel::example_schema(const ModelNeeds& needs) const {
  constexpr int64_t default_length = 16;
  const Shape default_image = {64, 64, 3};
  Schema schema;
  int64_t numeric_width = 0;
  for (const OnnxPort& port : onnx_.inputs()) {
    // Says where a minibatch holds this input. `part.index` is its id field's index, or its offset
    // among the numeric values.
    InputPart part{.input = port.name, .column = port.name};
    for (const std::optional<int64_t> size : std::span(port.dims).subspan(1))
      part.width = std::min(part.width * std::min(size.value_or(default_length), max_numeric_width),
                            max_numeric_width);
    if (std::optional<Shape> image = image_shape_of(port); image && schema.dense.empty()) {
      std::ranges::transform(
          *image, default_image, image->begin(),
          [](int64_t size, int64_t default_size) { return size == 0 ? default_size : size; });
      schema.dense.push_back({"image", *image});
      part.source = InputPart::Source::image;
    } else if (port.type == ElementType::int64) {
      part.source = InputPart::Source::ids;
      part.index = std::ssize(schema.ids);
      schema.ids.push_back({.name = port.name});
    } else {
      part.index = std::exchange(numeric_width, numeric_width + part.width);
    }
    schema.onnx_input_parts.push_back(part);
  }
  if (numeric_width > 0) schema.dense.push_back({"numeric", {numeric_width}});
  const int64_t classes = needs.fixed_class_count.value_or(2);
  for (int64_t index = 0; index < classes; ++index)
    schema.targets.front().classes.push_back(std::to_string(index));
  schema.targets.front().task = classes == 2 ? Task::binary : Task::multiclass;
  return schema;
}

}  // namespace edl
