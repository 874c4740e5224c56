#include "core/zoo/built_in.h"

#include <map>
#include <string_view>

#include "core/zoo/recipe.h"

namespace edl {
namespace {

Recipe compiled_graph(const std::string& name, std::vector<std::string> aliases) {
  const std::map<std::string_view, std::string_view> texts = {
#include "built_in_graphs.inc"
  };
  Recipe recipe = recipe_of_toml(name, texts.at(name), "configs/models/" + name + ".toml");
  recipe.aliases = std::move(aliases);
  return recipe;
}

}  // namespace

std::vector<Recipe> built_in_models() {
  return {
      compiled_graph("linear", {"test_module.custom_model"}),
      recipe_of(mlp_model()),
      recipe_of(wide_deep_model()),
      recipe_of(deepfm_model()),
      recipe_of(dcn_model()),
      compiled_graph("mnist", {"mnist.mnist_functional_api.custom_model",
                               "mnist_functional_api.mnist_functional_api.custom_model"}),
      recipe_of(mnist_subclass_model()),
      compiled_graph("cifar10", {"cifar10.cifar10_functional_api.custom_model",
                                 "cifar10_functional_api.cifar10_functional_api.custom_model"}),
      recipe_of(cifar10_subclass_model()),
      recipe_of(resnet50_model()),
      compiled_graph("deepfm_functional_api",
                     {"deepfm_functional_api.deepfm_functional_api.custom_model",
                      "deepfm_edl_embedding.deepfm_edl_embedding.custom_model"}),
  };
}

}  // namespace edl
