// Turns the job's [model] keys into a runnable model. A zoo is where models are found by name: the
// built-in ones, and the user's own graph files and plug-ins.
#include "core/model/model.h"

#include <algorithm>
#include <mutex>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/maths.h"
#include "core/base/text.h"
#include "core/config/settings.h"
#include "core/graph/graph_network.h"
#include "core/graph/label_link.h"
#include "core/graph/layer_cut.h"
#include "core/graph/params.h"
#include "core/model/imported_model.h"
#include "core/model/needs.h"
#include "core/model/task_losses.h"
#include "core/zoo/zoo.h"

namespace edl {
namespace {

Settings read_params(const ModelTemplate& model_template,
                     const std::optional<config::Node>& given) {
  const config::Node table = given ? config::parse_pairs(*given) : config::Node{};
  const std::vector<std::string> names = mapped(model_template.params, &Param::name);

  Problems problems;
  config::Node known = table;
  for (const config::Node& entry : table.children) {
    if (std::ranges::find(names, entry.name) != names.end()) continue;
    known.erase(entry.name);
    std::string hint = names.empty() ? "this model has no params" : suggestion(entry.name, names);
    if (hint.ends_with('?')) hint += " Its params are " + listed(names);
    problems.errors.push_back(
        {.code = "invalid_job",
         .message = fmt::format("model {} has no param {}", backticked(model_template.name),
                                backticked(entry.name)),
         .hint = hint,
         .place = entry.name_place ? entry.name_place : entry.place,
         .key = "model.params"});
  }
  Settings params = read_settings(model_template.params, known, "model.params", problems);
  problems.throw_if_errors();
  return params;
}

/// Refuses a glob of `model.freeze` that matches nothing. An embedding table matches by its name,
/// or by `NAME.weight` as in a checkpoint.
void check_glob_freezes(const std::string& glob, const StateLayout& layout) {
  std::vector<std::string> names;
  names.reserve(layout.tensors.size() + (2 * layout.tables.size()));
  for (const TensorSpec& tensor : layout.tensors) names.push_back(tensor.name);
  for (const TableSpec& table : layout.tables) {
    names.insert(names.end(), {table.name, table.name + ".weight"});
  }
  if (std::ranges::any_of(names, [&](const auto& name) { return matches_glob(glob, name); }))
    return;
  const bool names_layer = std::ranges::any_of(
      names, [&](const std::string& name) { return name.starts_with(glob + '.'); });
  refuse_key("model.freeze",
             fmt::format("{} in `model.freeze` matches no tensor", backticked(glob)),
             names_layer ? fmt::format("did you mean {}?", backticked(glob + ".*"))
                         : suggestion(glob, names));
}

void refuse_onnx_only_keys(const ModelOptions& options) {
  if (!options.inputs && options.tables.empty()) return;
  const std::string key = options.inputs ? "model.inputs" : "model.tables";
  refuse_key(key, fmt::format("`{}` is for a model that is imported from an ONNX file", key),
             "remove it; [features] tables say how other models read their columns");
}

}  // namespace

void declare(config::Keys& keys, ModelOptions& options) {
  keys.add("def", options.def,
           "A built-in model (`edl models` lists them), one in `zoo`, a file that ends in "
           "`.onnx`, or `auto`, which chooses the model and its training from the data.")
      .path_if_ending(".onnx")
      .default_text("`auto`");
  keys.add("params", options.params,
           "The model's params: a table, or `key=value` pairs split at `;` or `,`.");
  keys.add("zoo", options.zoo, "Your own models: a graph file, a plug-in, or a folder of them.")
      .path();
  keys.add("loss", options.loss, "The loss, built in or from a plug-in.")
      .default_text("the model's, else by task");
  keys.add("min_prediction", options.min_prediction,
           "Regression: a prediction below this is raised to it, in metrics and exports too.")
      .default_text("none");
  keys.add("metrics", options.metrics, "The metrics, built in or from a plug-in.")
      .default_text("the model's, else by task");
  keys.add("init_from", options.init_from,
           "Starts from a `.safetensors` file's weights, or from a checkpoint's weights, tables, "
           "classes and fitted features.")
      .path();
  keys.add("init_optimizer", options.init_optimizer,
           "Takes the optimizer's state from `init_from` too.");
  keys.add("init_skip", options.init_skip,
           "Globs of the tensors that `init_from` does not load. Without it, those that an ONNX "
           "file does not.");
  keys.add("freeze", options.freeze,
           "Globs of the tensors that are not trained, BatchNorm statistics included.");
  keys.add("inputs", options.inputs,
           "For an imported model: a table of its inputs, each with its columns or globs in order.")
      .default_text("the column of its name; a lone input takes the image or all the numbers");
  keys.add("tables", options.tables,
           "For an imported model: globs of the embeddings that live on the servers as tables.");
}

struct Model::Parts {
  Graph graph;
  std::vector<LossKind> losses;  // One for each target.
  mutable std::once_flag baselines_once;
  /// Per target, the loss of all-zero outputs for a label of 0 or of 1, whichever loss is larger in
  /// magnitude. Set under `baselines_once`.
  mutable std::vector<double> typical_baseline_losses;
};

const Graph& Model::graph() const { return parts_->graph; }
const StateLayout& Model::layout() const { return parts_->graph.layout; }
const std::string& Model::loss(size_t target) const { return parts_->losses[target].name; }
bool Model::has_softplus_link(size_t target) const { return is_poisson(parts_->losses[target]); }
std::string Model::summary() const { return summary_of(parts_->graph); }

// For each of `labels`, the loss of a model that always predicts `prediction`.
std::vector<float> Model::losses_of_prediction(size_t target, std::span<const float> prediction,
                                               std::span<const float> labels) const {
  const LossKind& kind = parts_->losses[target];
  if (!is_poisson(kind)) return losses_of_constant(kind, prediction, labels);
  const float output = output_for_prediction(graph().schema.targets[target], prediction[0]);
  return losses_of_constant(kind, {&output, 1}, labels);
}

// Roughly the loss on `minibatch` of a model whose outputs are all zeros.
double Model::baseline_loss(const Minibatch& minibatch) const {
  const Schema& schema = graph().schema;
  if (schema.is_retrieval()) return maths::log1p(static_cast<double>(minibatch.records));
  const std::vector<LossKind>& losses = parts_->losses;
  std::call_once(parts_->baselines_once, [&] {
    for (size_t i = 0; i < losses.size(); ++i)
      parts_->typical_baseline_losses.push_back(
          typical_baseline_loss(losses[i], schema.targets[i]));
  });
  double sum = 0;
  for (size_t i = 0; i < losses.size(); ++i) {
    sum += schema.targets[i].weight * baseline_loss_of_target(losses[i],
                                                              parts_->typical_baseline_losses[i],
                                                              schema, i, minibatch);
  }
  return sum;
}

Model Model::cut_after(const std::string& layer) const {
  const auto parts = std::make_shared<Parts>();
  parts->graph = edl::cut_after(graph(), find_layer(graph(), layer).value());
  Model model;
  model.parts_ = parts;
  return model;
}

std::unique_ptr<Network> Model::make_network(const NetworkOptions& options) const {
  return make_graph_network({parts_, &parts_->graph}, options);
}

struct ModelDefinition::Parts {
  ModelOptions options;
  Zoo zoo;
  ModelTemplate model_template;
  Settings params;
  config::Node params_table;
  ModelDefaults defaults;
  ModelNeeds needs;  // What the model asks of its data.
  std::optional<ImportedModel> imported;
};

ModelDefinition ModelDefinition::find(const ModelOptions& options, const std::string& source) {
  // A non-empty `source` is the model's graph as a checkpoint stored it. That graph runs without
  // the files of `model.zoo`, unless it needs a plug-in.
  const bool zoo_may_be_gone = !source.empty();
  const auto parts = std::make_shared<Parts>(Parts{options, Zoo(options.zoo, zoo_may_be_gone)});
  if (names_onnx_file(options.def)) {
    parts->model_template = parts->imported.emplace(options, source).as_template();
  } else {
    refuse_onnx_only_keys(options);
    parts->model_template = source.empty() ? parts->zoo.find(options.def)
                                           : template_of_toml(options.def, source,
                                                              "the stored graph of " + options.def);
  }
  parts->params = read_params(parts->model_template, options.params);
  parts->params_table = node_of(parts->params);
  parts->defaults = parts->model_template.defaults(parts->params);
  // `defaults.data` is the [data] table of the model's definition, not of the job.
  parts->needs =
      parts->imported ? parts->imported->needs(parts->params) : read_needs(parts->defaults.data);
  ModelDefinition definition;
  definition.parts_ = parts;
  return definition;
}

const std::string& ModelDefinition::source() const { return parts_->model_template.source; }
const ImportedModel* ModelDefinition::onnx_model() const {
  return parts_->imported ? &*parts_->imported : nullptr;
}
const config::Node& ModelDefinition::params() const { return parts_->params_table; }
const ModelNeeds& ModelDefinition::needs() const { return parts_->needs; }
const config::Node& ModelDefinition::default_optimizer() const {
  return parts_->defaults.optimizer;
}
const Hooks& ModelDefinition::hooks() const { return parts_->zoo.extensions().hooks; }

const std::vector<std::string>& ModelDefinition::default_metrics() const {
  return parts_->defaults.metrics;
}

Model ModelDefinition::build(const Schema& schema) const {
  const ModelOptions& options = parts_->options;
  GraphEditor editor(schema, options.freeze);
  Var logits;
  if (parts_->imported) {
    logits = parts_->imported->build(editor, parts_->params);
  } else {
    GraphBuilder builder(parts_->model_template.name, editor, parts_->needs,
                         parts_->zoo.extensions().layers);
    logits = builder.finish(parts_->model_template.build(builder, parts_->params));
  }
  for (const std::string& glob : options.freeze) check_glob_freezes(glob, editor.graph().layout);

  const auto parts = std::make_shared<Model::Parts>();
  parts->losses = choose_losses({.known = parts_->zoo.extensions().losses,
                                 .of_job = options.loss,
                                 .of_model = parts_->defaults.loss,
                                 .is_onnx_model = parts_->imported.has_value()},
                                schema);
  parts->graph = editor.finish(logits, parts->losses);
  Model model;
  model.parts_ = parts;
  return model;
}

}  // namespace edl
