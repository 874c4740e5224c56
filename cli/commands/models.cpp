// `edl models`: lists the available models, or shows one model's params and layers.
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/terminal/formatting.h"
#include "core/base/text.h"
#include "core/model/imported_model.h"
#include "core/model/model.h"
#include "core/model/needs.h"
#include "core/zoo/zoo.h"

namespace edl {
namespace {

Json setting_json(const Setting& setting) {
  return std::visit([](const auto& value) { return Json(value); }, setting);
}

const char* language_of(const ModelTemplate& model_template) {
  if (!model_template.build) return "ONNX";  // An imported model has no build function.
  return model_template.source.empty() ? "C++" : "TOML";  // `source` is a TOML file's text.
}

/// A model template is a model before its params (hyperparameters) and data are known.
Json template_json(const ModelTemplate& model_template) {
  Json params = Json::array();
  for (const Param& param : model_template.params) {
    params.push_back(
        {{"name", param.name}, {"default", setting_json(param.value)}, {"help", param.help}});
  }
  return {{"name", model_template.name},
          {"aliases", model_template.aliases},
          {"description", model_template.description},
          {"language", language_of(model_template)},
          {"params", params}};
}

/// The shape of the layer's output for one record.
Shape output_shape(const Graph& graph, const GraphLayer& layer) {
  if (layer.output_id < 0) return {};  // The layer has no single output.
  const Dims& dims = graph.program.value(layer.output_id).type.dims;
  // `batch_size` is the symbolic size of the batch axis, which is dropped.
  const size_t first = !dims.empty() && dims[0] == batch_size ? 1 : 0;
  Shape shape;
  for (const Size size : std::span(dims).subspan(first)) shape.push_back(size.at(/*records=*/1));
  return shape;
}

Json layers_json(const Graph& graph) {
  Json layers = Json::array();
  // The last layer is the loss, and is left out.
  for (const GraphLayer& layer : std::span(graph.layers).first(graph.layers.size() - 1)) {
    Json inputs = Json::array();
    for (const int input : layer.inputs) inputs.push_back(graph.layers[input].name);
    Json settings = Json::object();
    for (const auto& [name, value] : layer.settings.entries()) settings[name] = setting_json(value);
    layers.push_back({{"name", layer.name},
                      {"type", layer.type},
                      {"inputs", inputs},
                      {"settings", settings},
                      {"shape", output_shape(graph, layer)}});
  }
  return layers;
}

/// Describes the example data for which a model's layers are shown.
std::string example_data_text(const Schema& schema) {
  std::string text;
  if (!schema.onnx_input_parts.empty()) return "sample data";  // A model imported from ONNX.
  for (const DenseField& field : schema.dense) {
    text += fmt::format("{} {}, ", field.name, shape_text(field.shape));
  }
  if (!schema.ids.empty()) text += counted(std::ssize(schema.ids), "id column") + ", ";
  if (schema.is_retrieval()) return text + "no label";
  if (schema.targets.front().task == Task::regression) return text + "a number to predict";
  return text + fmt::format("{} classes", schema.targets.front().classes.size());
}

std::string template_text(const ModelTemplate& model_template, const ModelDefinition& definition) {
  std::string text = printable(model_template.name);
  if (!model_template.description.empty()) text += ": " + printable(model_template.description);
  text += '\n';
  for (const std::string& alias : model_template.aliases)
    text += "also named " + printable(alias) + '\n';
  if (!definition.default_optimizer().children.empty()) {
    text += "optimizer " + config::to_inline_toml(definition.default_optimizer()) + '\n';
  }
  if (model_template.params.empty()) return text;

  std::vector<std::vector<std::string>> rows = {{"param", "value", "meaning"}};
  for (const Param& param : model_template.params) {
    rows.push_back({printable(param.name),
                    config::to_inline_toml(*definition.params().find(param.name)),
                    printable(param.help)});
  }
  return text + '\n' + aligned(rows);
}

class ModelsCommand final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"NAME", &name_, "The model to show, or an ONNX file."},
            {"--zoo PATH", &zoo_, "Your own graphs and plug-ins, as in `model.zoo`."},
            {"--params PAIRS", &params_, "Params to show the model with, as in `model.params`."}};
  }

  int run(Console& console) override {
    const Zoo zoo(zoo_);
    if (!name_.empty()) {
      show(zoo, console);
    } else if (params_.empty()) {
      list(zoo.all(), console);
    } else {
      throw command_error("`--params` needs a model", "run `edl models NAME`");
    }
    return exit_done;
  }

 private:
  static void list(const std::vector<ModelTemplate>& templates, Console& console) {
    Json models = Json::array();
    std::vector<std::vector<std::string>> rows;
    for (const ModelTemplate& model_template : templates) {
      models.push_back(template_json(model_template));
      rows.push_back({printable(model_template.name), printable(model_template.description)});
    }
    if (console.json()) {
      console.print_json({{"models", models}});
    } else {
      console.print(aligned(rows));
    }
  }

  /// Builds the model for example data of the kind that its definition asks for. Warns and returns
  /// nothing if that fails, for example because the model needs particular columns of data.
  static std::optional<Model> build_for_example_data(const ModelDefinition& definition,
                                                     Console& console) {
    try {
      const ImportedModel* imported = definition.onnx_model();
      return definition.build(imported != nullptr ? imported->example_schema(definition.needs())
                                                  : example_schema(definition.needs()));
    } catch (const UserError& error) {
      Diagnostic warning = error.diagnostics().front();
      warning.message = "on sample data, " + warning.message;
      warning.hint = "`edl check JOB` shows the layers on your own data";
      console.warn(warning);
      return std::nullopt;
    }
  }

  void show(const Zoo& zoo, Console& console) const {
    const ModelDefinition definition = ModelDefinition::find(
        {.def = name_, .params = config::Node::of_string(params_), .zoo = zoo_});
    const ModelTemplate model_template = definition.onnx_model() != nullptr
                                             ? definition.onnx_model()->as_template()
                                             : zoo.find(name_);
    const std::optional<Model> model = build_for_example_data(definition, console);
    if (console.json()) {
      Json json = template_json(model_template);
      json["layers"] = model ? layers_json(model->graph()) : Json();
      json["parameters"] = model ? Json(model->layout().trainable_parameters()) : Json();
      console.print_json(json);
      return;
    }
    console.print(template_text(model_template, definition));
    if (!model) return;
    // Embedding tables grow unless the model fixes its vocabulary's size, `id_limit`.
    const bool grows = !model->layout().tables.empty() && !definition.needs().id_limit;
    console.print(fmt::format("\nWith {}:\n\n{}\n{}{}\n", example_data_text(model->graph().schema),
                              model->summary(),
                              counted(model->layout().trainable_parameters(), "parameter"),
                              grows ? ", and tables that grow with the ids" : ""));
  }

  std::string name_;
  std::string zoo_;
  std::string params_;
};

}  // namespace

std::unique_ptr<Command> make_models_command() { return std::make_unique<ModelsCommand>(); }

}  // namespace edl
