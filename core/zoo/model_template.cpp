// Makes a ModelTemplate, a model whose params (hyperparameters) and data are not yet known, from a
// model written in C++ or from a graph file, which lists a model's layers in TOML.
#include "core/zoo/model_template.h"

#include <memory>

#include "core/base/text.h"
#include "core/config/keys.h"
#include "core/graph/params.h"
#include "core/zoo/toml_layers.h"

namespace edl {
namespace {

using Kind = config::Node::Kind;

/// A setting of the same type as `value`. A param takes its type from its default.
Setting setting_like(const config::Node& value) {
  if (value.kind == Kind::boolean) return value.boolean;
  if (value.kind == Kind::integer) return value.integer;
  if (value.kind == Kind::real) return value.real;
  if (value.kind != Kind::array) return value.text;
  const bool is_text_list = !value.children.empty() && value.children.front().kind == Kind::string;
  return is_text_list ? Setting(std::vector<std::string>()) : Setting(std::vector<int64_t>());
}

/// Reads a param, written as `name = DEFAULT` or as a table with a `default` key.
Param read_param(const config::Node& entry) {
  if (entry.name == "outputs") {
    throw_invalid_model("a param cannot be named `outputs`", "`$outputs` comes from the data",
                        entry.name_place);
  }
  Param param{.name = entry.name};
  std::optional<config::Node> value = entry;
  Problems problems;
  if (entry.kind == Kind::table) {
    config::Keys keys;
    keys.add("default", value, "The value when a job gives none.").required();
    keys.add("help", param.help, "What it means.");
    keys.add("at_least", param.at_least, "The least value.");
    keys.add("at_most", param.at_most, "The greatest value.");
    keys.add("below", param.below, "A bound that no value reaches.");
    keys.add("choices", param.choices, "The texts to choose from.");
    keys.read(entry, "params." + entry.name, problems);
    throw_if_model_is_invalid(problems);
  }
  config::Node table;
  table.set(param.name, value.value_or(entry));
  param.value = setting_like(table.children.front());
  param.value = read_settings({param}, table, "params", problems).entries().front().second;
  throw_if_model_is_invalid(problems);
  return param;
}

/// A graph file's top-level entries, before each `$name` is replaced by that param's value.
struct GraphFile {
  std::optional<config::Node> params;
  std::optional<config::Node> data;
  std::optional<config::Node> optimizer;
  std::optional<config::Node> layers;
  std::optional<config::Node> output;
  std::string loss;
  std::vector<std::string> metrics;
};

GraphFile read_graph_file(const config::Node& document, ModelTemplate& model_template) {
  GraphFile file;
  config::Keys keys;
  keys.add("description", model_template.description, "One line for `edl models`.");
  keys.add("loss", file.loss, "The default loss.");
  keys.add("metrics", file.metrics, "The default metrics.");
  keys.add("output", file.output, "The layer that gives the result.");
  keys.add("params", file.params, "What `model.params` may set.");
  keys.add("data", file.data, "What the model asks of its data.");
  keys.add("optimizer", file.optimizer, "The default optimizer.");
  keys.add("layer", file.layers, "Each layer is a [[layer]] table with a `type`.").required();
  Problems problems;
  keys.read(document, "", problems);
  throw_if_model_is_invalid(problems);
  for (const std::optional<config::Node>* part : {&file.params, &file.data, &file.optimizer}) {
    if (*part && (*part)->kind != Kind::table) {
      throw_invalid_model(backticked((*part)->name) + " must be a table", "", (*part)->place);
    }
  }
  return file;
}

}  // namespace

ModelTemplate template_of(const ModelType& model) {
  // `data` is what the model asks of its data. With `takes_ids`, categories come as embedding ids
  // and not one-hot.
  const auto defaults = [model](const Settings& params) {
    const Settings data = model.data ? model.data(params) : Settings{{"takes_ids", true}};
    return ModelDefaults{node_of(data), node_of(model.optimizer), model.loss, model.metrics};
  };
  return {.name = model.name,
          .aliases = model.aliases,
          .description = model.description,
          .params = model.params,
          .source = "",
          .defaults = defaults,
          .build = model.build};
}

ModelTemplate template_of_toml(const std::string& name, std::string_view text,
                               const std::string& file) {
  const config::Node document = config::parse_toml(text, file);
  ModelTemplate model_template{.name = name, .source = config::to_toml(document)};
  const auto parts = std::make_shared<const GraphFile>(read_graph_file(document, model_template));
  const config::Node declared = parts->params.value_or(config::Node{});
  for (const config::Node& entry : declared.children)
    model_template.params.push_back(read_param(entry));
  const bool takes_images = parts->data && parts->data->find("image") != nullptr;
  // The last argument names the data input that the first layer reads by default.
  const auto layers = std::make_shared<const TomlLayers>(
      parts->layers.value_or(config::Node{}), parts->output, takes_images ? "image" : "numeric");

  model_template.defaults = [parts, layers](const Settings& params) {
    const config::Node values = node_of(params);
    config::Node data = with_params(parts->data.value_or(config::Node{}), values);
    if (data.find("takes_ids") == nullptr) {
      data.set("takes_ids", config::Node::of_boolean(layers->has_type("embedding")));
    }
    // With `takes_bins`, numeric columns are also cut into bins.
    if (data.find("takes_bins") == nullptr) {
      data.set("takes_bins", config::Node::of_boolean(layers->has_type("bins")));
    }
    return ModelDefaults{data, with_params(parts->optimizer.value_or(config::Node{}), values),
                         parts->loss, parts->metrics};
  };
  model_template.build = [layers](GraphBuilder& builder, const Settings& params) {
    return layers->build(builder, node_of(params));
  };
  return model_template;
}

}  // namespace edl
