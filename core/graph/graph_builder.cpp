// Builds a model's graph layer by layer, and checks it against the data's schema. A `Place` is a
// location in a graph file, for error messages. The Value `{this}` is *absent*: it stands for an
// input or a layer that is left out, as when the data has no columns for it. Any other Value is a
// layer's output, and its `node` is that layer's index. A field is one of the schema's inputs.
// A target is one thing to predict. A task has one target, or several if it is multi-label.
#include "core/graph/graph_builder.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/graph/params.h"
#include "core/ops/ops.h"
#include "core/schema/tower_name.h"

namespace edl {
namespace {

void check_input_count(const LayerKind& kind, const LayerCall& call,
                       const std::optional<Place>& place) {
  const int64_t count = std::ssize(call.inputs);
  if (count >= kind.least_inputs && count <= kind.most_inputs) return;
  std::string wanted = counted(kind.most_inputs, "input");
  if (kind.most_inputs == any_input_count) {
    wanted = fmt::format("{} or more inputs", kind.least_inputs);
  } else if (kind.least_inputs != kind.most_inputs) {
    wanted = fmt::format("{} to {}", kind.least_inputs, wanted);
  }
  throw_invalid_model(
      fmt::format("layer {} ({}) takes {}, but has {}", backticked(call.name), kind.name, wanted,
                  count),
      kind.most_inputs == 0 ? "remove its `input`" : R"(list them, as in `input = ["a", "b"]`)",
      place);
}

std::string activation_of(const Settings& settings) {
  const auto& entries = settings.entries();
  const auto entry = std::ranges::find(entries, "activation", &Settings::Entry::first);
  return entry == entries.end() ? "none" : std::get<std::string>(entry->second);
}

std::string wanted_output(TaskTargets targets) {
  const Target& target = targets.front();
  if (!target.name.empty()) {  // Only the targets of multi-task and multi-label jobs have names.
    const bool is_one_task =
        !target.task_name.empty() && target.task_name == targets.back().task_name;
    return fmt::format(
        "{} [{}]",
        is_one_task ? "task " + backticked(target.task_name) + " needs" : "the tasks need",
        output_width(targets));
  }
  if (target.task == Task::regression) return "a regression needs [1]";
  if (target.task == Task::binary) return "a binary label needs [1], the positive class's logit";
  return fmt::format("a label with {0} classes needs [{0}]", target.output_width());
}

const LayerKind& find_layer_kind(const std::vector<LayerKind>& kinds, const std::string& type,
                                 const std::optional<Place>& place) {
  std::vector<std::string> names;
  for (const LayerKind& kind : kinds) {
    if (kind.name == type) return kind;
    names.push_back(kind.name);
  }
  throw_invalid_model("unknown layer type " + backticked(type), suggestion(type, names), place);
}

Var build_layer(const LayerKind& kind, const LayerScope& scope) {
  // The position of the layer's first input that is a padded sequence, if any is.
  const std::optional<size_t> sequence = scope.first_sequence();
  if (sequence && kind.on_sequence == OnSequence::refuses) scope.refuse_sequence(*sequence);
  try {
    const Var output = kind.build(scope);
    if (kind.on_sequence == OnSequence::keeps_mask) scope.pass_masks_on(output);
    if (output) scope.check_size(record_shape(output.dims()), "output");
    return output;
  } catch (const OperandError& error) {
    scope.fail(error.what(), "");
  }
}

}  // namespace

void throw_name_is_taken(const std::string& name, const std::optional<Place>& place) {
  throw_invalid_model("two layers are named " + backticked(name),
                      "rename one; to use the same weights twice, give the second `share`", place);
}

GraphBuilder::GraphBuilder(std::string model, GraphEditor& editor, const ModelNeeds& needs,
                           const std::vector<LayerKind>& kinds)
    : model_(std::move(model)),
      kinds_(kinds),
      id_limit_(needs.id_limit),
      editor_(editor),
      graph_(editor.graph()),
      tasks_(targets_by_task(graph_.schema)) {}

void GraphBuilder::fail(const std::string& problem, const std::string& hint) const {
  throw_invalid_model(fmt::format("model {} {}", backticked(model_), problem), hint);
}

Value GraphBuilder::value_of(int layer) {
  return {this, layer,
          record_shape(graph_.program.value(graph_.layers[layer].output_id).type.dims)};
}

Value GraphBuilder::input(int field) {
  if (!input_layers_.contains(field)) {
    input_layers_[field] = editor_.begin_layer({graph_.schema.dense[field].name, "input"});
    editor_.end_layer(editor_.dense_input(field));
    places_.emplace_back();  // One entry per layer. An input layer has no place in a file.
  }
  return value_of(input_layers_[field]);
}

Value GraphBuilder::image() {
  for (int field = 0; field < std::ssize(graph_.schema.dense); ++field) {
    if (graph_.schema.dense[field].shape.size() == 3) return input(field);
  }
  fail("does not fit its data: it takes images, but the data is a table",
       "choose a model for tables, such as `mlp`");
}

// All dense fields, flattened and concatenated.
Value GraphBuilder::numeric() {
  if (numeric_) return *numeric_;
  Value all{this};
  for (int field = 0; field < std::ssize(graph_.schema.dense); ++field) {
    const DenseField& data = graph_.schema.dense[field];
    if (element_count(data.shape) == 0) continue;
    Value part = input(field);
    if (part.shape.size() > 1) part = part.then("flatten", {}, data.name + ".flatten");
    all = all.absent() ? part : add({"concatenate", {all, part}, {}, data.name + ".concatenate"});
  }
  return numeric_.emplace(all);
}

// The numeric columns that belong to one side of a two-tower retrieval model.
Value GraphBuilder::numeric_of(Tower tower) {
  const std::string name = numeric_input_of(tower);
  if (named_values_.contains(name)) return named_values_.at(name);
  const std::vector<DenseField>& dense = graph_.schema.dense;
  std::vector<int64_t> columns;
  for (int64_t column = 0; !dense.empty() && column < std::ssize(dense.back().towers); ++column) {
    if (dense.back().towers[column] == tower) columns.push_back(column);
  }
  if (columns.empty()) return {this};
  const int all_numbers = numeric().node;
  const int layer = editor_.begin_layer({.name = name, .type = "input", .inputs = {all_numbers}});
  Program& program = editor_.program();
  editor_.end_layer(ops::gather(program.var(graph_.layers[all_numbers].output_id),
                                ops::integers(program, {std::ssize(columns)}, columns),
                                /*axis=*/1));
  places_.emplace_back();
  return named_values_[name] = value_of(layer);
}

void GraphBuilder::claim_name(const std::string& name, const std::optional<Place>& place) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-';
  };
  if (name.size() > 200 || !std::ranges::all_of(name, allowed)) {
    throw_invalid_model(fmt::format("{} cannot name a layer", backticked(name)),
                        "use up to 200 letters, digits, `_`, `.` and `-`", place);
  }
  if (std::ranges::find(names_, name) != names_.end()) throw_name_is_taken(name, place);
  if (std::ssize(names_) == max_layers) {
    throw_invalid_model(fmt::format("a model has at most {}", counted(max_layers, "layer")), "",
                        place);
  }
  names_.push_back(name);
}

Value GraphBuilder::add(const LayerCall& call) {
  LayerCall named = call;
  if (named.name.empty()) named.name = namer_.next(call.type);
  return add_from_toml(named, node_of(call.settings));  // The settings as a TOML table.
}

Value GraphBuilder::add_from_toml(const LayerCall& call, const config::Node& settings) {
  return named_values_[call.name] = add_layer(call, settings);
}

Value GraphBuilder::add_layer(const LayerCall& call, const config::Node& settings) {
  const std::optional<Place>& place = settings.place;
  const LayerKind& kind = find_layer_kind(kinds_, call.type, place);
  claim_name(call.name, place);
  check_input_count(kind, call, place);
  Problems problems;
  GraphLayer layer{call.name, call.type,
                   read_settings(kind.settings, settings, call.name, problems)};
  throw_if_model_is_invalid(problems);

  for (const Value& value : call.inputs) {
    if (value.absent() && !kind.skips_absent_inputs) return {this};
    if (!value.absent()) layer.inputs.push_back(value.node);
  }
  // Such a layer merges its inputs, as `concatenate` does, so it is needless with fewer than two.
  if (kind.skips_absent_inputs && layer.inputs.size() < 2) {
    return layer.inputs.empty() ? Value{this} : value_of(layer.inputs.front());
  }

  const std::string activation = kind.from_plugin ? "none" : activation_of(layer.settings);
  const int index = editor_.begin_layer(std::move(layer));
  // Weights are named after the layer, or after the layer `share` whose weights it shares.
  // `id_limit_` is the number of rows in each embedding table, if the model fixes it.
  const Var output =
      build_layer(kind, {editor_, call.share.empty() ? call.name : call.share, place, id_limit_});
  editor_.end_layer(output);
  if (!output) return {this};
  places_.push_back(place);

  Value value = value_of(index);
  if (activation == "none") return value;
  const std::string share = call.share.empty() ? "" : call.share + '.' + activation;
  return add_from_toml({activation, {value}, {}, call.name + '.' + activation, share},
                       {.place = place});
}

// The layer that the job names in the task's `output`. If it names none, the task's entry in
// `task_outputs_`, which a model sets if it builds its last layer once per task. Failing that, the
// layer named after the task.
std::optional<Value> GraphBuilder::output_of_task(size_t index) const {
  const Target& target = tasks_[index].front();
  if (target.output.empty() && !task_outputs_.empty()) return task_outputs_[index];
  const std::string& name = target.output.empty() ? target.task_name : target.output;
  for (const std::string& full_name : {name, target.task_name + '.' + name}) {
    if (const auto found = named_values_.find(full_name); found != named_values_.end())
      return found->second;
  }
  if (target.output.empty()) return std::nullopt;
  refuse_key(target.job_key("output"),
             fmt::format("`{}` names {}, which is no layer of model {}", target.job_key("output"),
                         backticked(name), backticked(model_)),
             suggestion(name, names_));
}

std::vector<Value> GraphBuilder::outputs_of_tasks() const {
  std::vector<Value> values;
  std::string lacking;  // The job key `output` of a task that has no output layer.
  for (size_t index = 0; index < tasks_.size(); ++index) {
    if (const std::optional<Value> value = output_of_task(index)) {
      values.push_back(*value);
    } else {
      lacking = tasks_[index].front().job_key("output");
    }
  }
  if (lacking.empty()) return values;
  if (std::ranges::all_of(graph_.schema.targets,
                          [](const Target& target) { return target.output.empty(); }))
    return {};
  refuse_key(lacking, fmt::format("`{}` is needed, since another task names its layer", lacking),
             "name a layer for every task, or for none");
}

void GraphBuilder::check_output(const Value& output, TaskTargets targets) const {
  if (output.absent()) {
    fail("does not fit its data, which has none of the columns that it reads",
         "`mlp` takes numbers and categories in any mix");
  }
  const GraphLayer& last = graph_.layers[output.node];
  if (last.mask >= 0) {  // The output is a sequence, which has a padding mask.
    throw_needs_vector("the output of model " + backticked(model_),
                       graph_.schema.ids[last.sequence_field], places_[output.node]);
  }
  if (output.shape != Shape{output_width(targets)}) {
    throw_invalid_model(
        fmt::format("model {} does not fit its data: its last layer, {}, gives {}, but {}",
                    backticked(model_), backticked(last.name), shape_text(output.shape),
                    wanted_output(targets)),
        output.shape.size() > 1 ? "put a `flatten` layer before the last `dense` one"
                                : "in a graph, end with a `dense` layer of `units = \"$outputs\"`",
        places_[output.node]);
  }
  if (std::ranges::count(targets, Task::regression, &Target::task) < std::ssize(targets) &&
      (last.type == "softmax" || last.type == "sigmoid")) {
    throw_invalid_model(
        fmt::format("model {} ends with {}, but must give logits", backticked(model_), last.type),
        "remove it: the loss and the predictions apply it themselves", places_[output.node]);
  }
}

void GraphBuilder::check_all_is_used(const std::vector<Value>& outputs) const {
  std::vector<bool> used(graph_.layers.size());
  for (const Value& output : outputs) used[output.node] = true;
  for (size_t index = used.size(); index-- > 0;) {
    const GraphLayer& layer = graph_.layers[index];
    if (!used[index]) {
      throw_invalid_model(fmt::format("{} does not lead to the output of model {}",
                                      backticked(layer.name), backticked(model_)),
                          "make it another layer's `input`, or remove it", places_[index]);
    }
    if (layer.type == "ensemble" &&
        (outputs.size() > 1 || std::cmp_not_equal(index, outputs.front().node))) {
      throw_invalid_model(
          fmt::format("the ensemble {} must be the last layer", backticked(layer.name)),
          "training gives each of its members a loss", places_[index]);
    }
    for (const int source : layer.inputs) used[source] = true;
  }
}

void GraphBuilder::check_data_is_read() const {
  const Schema& schema = graph_.schema;
  for (int field = 0; field < std::ssize(schema.dense); ++field) {
    if (input_layers_.contains(field) || element_count(schema.dense[field].shape) == 0) continue;
    fail(fmt::format("does not fit its data: it does not read the input {} {}",
                     backticked(schema.dense[field].name), shape_text(schema.dense[field].shape)),
         "list those columns in `data.ignore`, or choose a model that reads them, such as `mlp`");
  }

  std::vector<bool> read(schema.ids.size());
  for (const TableUse& use : graph_.table_uses) {
    for (const int field : use.fields) read[field] = true;
  }
  std::vector<std::string> unread;
  for (size_t field = 0; field < read.size(); ++field) {
    if (!read[field]) unread.push_back(schema.ids[field].name);
  }
  if (unread.empty()) return;
  fail("does not fit its data: it has no embedding for " + listed(unread),
       "list those columns in `data.ignore`, or use a model with an `embedding` "
       "layer, such as `mlp`");
}

Var GraphBuilder::finish(const Value& output) {
  std::vector<Value> values = outputs_of_tasks();
  for (size_t index = 0; index < values.size(); ++index) check_output(values[index], tasks_[index]);
  if (values.empty()) check_output(values.emplace_back(output), graph_.schema.targets);
  check_all_is_used(values);
  check_data_is_read();
  return side_by_side(mapped(values, [&](const Value& value) {
    return editor_.program().var(graph_.layers[value.node].output_id);
  }));
}

}  // namespace edl
