// The built-in models. Those written in C++ use nothing but the plug-in API. The other built-in
// models are the TOML files in configs/models, which are compiled into the program.
#pragma once

#include <vector>

#include "include/edl/model.h"

namespace edl {

struct ModelTemplate;  // A model in TOML or C++ (a ModelType), before its params are known.

std::vector<ModelTemplate> built_in_models();

// Those with `subclass` in their names are C++ versions of cifar10.toml and mnist.toml.
ModelType cifar10_subclass_model();
ModelType dcn_model();
ModelType deepfm_model();
ModelType mlp_model();
ModelType mnist_subclass_model();
ModelType resnet50_model();
ModelType wide_deep_model();

}  // namespace edl
