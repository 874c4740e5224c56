// core/model: turns the job's [model] table into a model that runs. Code outside the model folders
// starts here. It may use core/zoo and core/graph, and reads no data.
//
// From the job's [model] table to something that runs. Mistakes are thrown as UserError.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/config/keys.h"
#include "core/graph/network.h"
#include "core/schema/hooks.h"
#include "core/schema/schema.h"
#include "core/schema/state_layout.h"

namespace edl {

struct ModelOptions {
  std::string def;
  std::optional<config::Node> params;  // A string of `key=value` pairs, or a table.
  std::string zoo;
  std::string loss;
  std::vector<std::string> metrics;
  std::string init_from;
  bool init_optimizer = false;
  std::vector<std::string> init_skip;
  std::vector<std::string> freeze;
};

/// Declares the keys of [model] in that section.
void declare(config::Keys& keys, ModelOptions& options);

struct Graph;

/// A model fitted to a schema. Cheap to make and to copy: only a Network holds buffers and kernels.
class Model {
 public:
  [[nodiscard]] const StateLayout& layout() const;
  [[nodiscard]] const std::string& loss() const;

  /// About the loss on these records of a model that has learnt nothing, and gives zeros.
  [[nodiscard]] double baseline_loss(const Minibatch& minibatch) const;

  /// For people: a line per layer, with its output shape and parameters.
  [[nodiscard]] std::string summary() const;

  [[nodiscard]] std::unique_ptr<Network> make_network(const NetworkOptions& options) const;

  [[nodiscard]] const Graph& graph() const;

 private:
  friend class ModelDefinition;
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

/// A model found by name, with its params checked and its zoo loaded. Cheap to copy.
class ModelDefinition {
 public:
  /// `source`, when given, is an earlier `source()` and stands in for the zoo's TOML file.
  static ModelDefinition find(const ModelOptions& options, const std::string& source = "");

  /// The graph's TOML, which checkpoints keep. Empty for a model written in C++.
  [[nodiscard]] const std::string& source() const;
  /// Every param with its value, as a table.
  [[nodiscard]] const config::Node& params() const;
  [[nodiscard]] const ModelNeeds& needs() const;
  /// The model's own [optimizer] table and metrics, which the job's override.
  [[nodiscard]] const config::Node& default_optimizer() const;
  [[nodiscard]] const std::vector<std::string>& default_metrics() const;
  [[nodiscard]] const Hooks& hooks() const;

  /// Applies `loss` and `freeze` too.
  [[nodiscard]] Model build(const Schema& schema) const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace edl
