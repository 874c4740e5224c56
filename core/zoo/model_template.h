#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/config/node.h"
#include "core/graph/graph_builder.h"
#include "include/edl/model.h"

namespace edl {

/// The job settings that follow from a model's hyperparameters (`params`), before any data is read.
struct ModelDefaults {
  config::Node data;  // The model's data requirements, as in [data] of a model's TOML file.
  config::Node optimizer;
  std::string loss;
  std::vector<std::string> metrics;
};

/// A model before its params and data are known, whether it is written in TOML or in C++.
struct ModelTemplate {
  std::string name;
  std::vector<std::string> aliases;
  std::string description;
  std::vector<Param> params;
  std::string source;  // The text of the model's TOML file. Empty for a model written in C++.

  std::function<ModelDefaults(const Settings& params)> defaults;
  std::function<Value(GraphBuilder& builder, const Settings& params)> build;
};

/// The template of a model written in C++.
ModelTemplate template_of(const ModelType& model);

/// Parses the model definition `text`. Throws a UserError, which cites `file`, if it is invalid.
ModelTemplate template_of_toml(const std::string& name, std::string_view text,
                               const std::string& file);

}  // namespace edl
