#include "core/zoo/built_in.h"

#include <map>
#include <string_view>

#include "core/zoo/model_template.h"

namespace edl {
namespace {

/// The model in configs/models/NAME.toml, whose text the build embeds in the binary. `aliases` are
/// other names by which a job may choose the model: those that it has in ElasticDL's zoo.
ModelTemplate embedded_toml_model(const std::string& name, std::vector<std::string> aliases) {
  const std::map<std::string_view, std::string_view> texts = {
#include "built_in_graphs.inc"
  };
  ModelTemplate model_template =
      template_of_toml(name, texts.at(name), "configs/models/" + name + ".toml");
  model_template.aliases = std::move(aliases);
  return model_template;
}

}  // namespace

// A template is a model before its params and data are known. `template_of` wraps a C++ model.
std::vector<ModelTemplate> built_in_models() {
  static const std::vector<ModelTemplate> models = {
      embedded_toml_model("tabular", {}),
      embedded_toml_model("linear", {"test_module.custom_model"}),
      template_of(mlp_model()),
      template_of(wide_deep_model()),
      template_of(deepfm_model()),
      template_of(dcn_model()),
      embedded_toml_model("two_tower", {}),
      embedded_toml_model("din", {}),
      embedded_toml_model("mmoe", {}),
      embedded_toml_model("mnist", {"mnist.mnist_functional_api.custom_model",
                                    "mnist_functional_api.mnist_functional_api.custom_model"}),
      template_of(mnist_subclass_model()),
      embedded_toml_model("cifar10",
                          {"cifar10.cifar10_functional_api.custom_model",
                           "cifar10_functional_api.cifar10_functional_api.custom_model"}),
      template_of(cifar10_subclass_model()),
      template_of(resnet50_model()),
      embedded_toml_model("deepfm_functional_api",
                          {"deepfm_functional_api.deepfm_functional_api.custom_model",
                           "deepfm_edl_embedding.deepfm_edl_embedding.custom_model"}),
  };
  return models;
}

}  // namespace edl
