// core/model: turns the job file's [model] table into a model that runs. This header is the entry
// point for code that uses a model. The folder may use core/zoo and core/graph, and reads no data.
//
// A user's mistakes are thrown as UserError.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/config/keys.h"
#include "core/graph/network.h"
#include "core/schema/hooks.h"
#include "core/schema/schema.h"
#include "core/schema/state_layout.h"

namespace edl {

struct ModelOptions {
  std::string def;                     // A name, an ONNX file, or `auto` to choose from the data.
  std::optional<config::Node> params;  // A string of `key=value` pairs, or a TOML table.
  std::string zoo;  // The user's own models: a graph file, a plug-in, or a folder of them.
  std::string loss;
  std::vector<std::string> metrics;
  std::string init_from;               // A checkpoint or a safetensors file to start from.
  bool init_optimizer = false;         // Whether the optimizer's state is loaded from it too.
  std::vector<std::string> init_skip;  // Globs of the tensors that are not loaded.
  std::vector<std::string> freeze;     // Globs of the tensors that are not trained.
  std::optional<config::Node> inputs;  // For an imported model: each input's columns.
  std::vector<std::string> tables;     // For an imported model: embeddings kept on the servers.
  /// In a regression, lower predictions are raised to this.
  std::optional<double> min_prediction;
  /// Whether the job is multi-task: it has [task] tables or a multi-label column. Not a job key.
  bool has_tasks = false;
};

/// Registers the keys of the [model] table, each bound to its field of `options`.
void declare(config::Keys& keys, ModelOptions& options);

struct Graph;
class ImportedModel;

/// A model built for a schema (the data's inputs and labels). Cheap to make and to copy: only a
/// Network holds buffers and kernels.
class Model {
 public:
  /// The model's weight tensors and embedding tables.
  [[nodiscard]] const StateLayout& layout() const;
  /// The loss's name. A `target` is an index into the schema's targets, the labels to predict.
  [[nodiscard]] const std::string& loss(size_t target) const;
  /// Whether the loss is the built-in `poisson`, whose outputs become predictions by a softplus.
  [[nodiscard]] bool has_softplus_link(size_t target) const;

  /// Roughly the loss on these records of an untrained model that outputs zeros.
  [[nodiscard]] double baseline_loss(const Minibatch& minibatch) const;

  /// The loss for each of `labels`, given one `prediction`: logits, or a standardised number.
  [[nodiscard]] std::vector<float> losses_of_prediction(size_t target,
                                                        std::span<const float> prediction,
                                                        std::span<const float> labels) const;

  [[nodiscard]] std::string summary() const;

  [[nodiscard]] std::unique_ptr<Network> make_network(const NetworkOptions& options) const;

  [[nodiscard]] const Graph& graph() const;

  /// A copy of the model whose outputs are the values of `layer`. The copy cannot train.
  [[nodiscard]] Model cut_after(const std::string& layer) const;

 private:
  friend class ModelDefinition;
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

/// A model found by name, with its params (hyperparameters) checked and the user's own models in
/// `ModelOptions::zoo` loaded. Cheap to copy.
class ModelDefinition {
 public:
  /// A non-empty `source` is the result of an earlier `source()`, as a checkpoint keeps it. The
  /// model's graph is then read from it, and not from the file that defines the model.
  static ModelDefinition find(const ModelOptions& options, const std::string& source = "");

  /// The graph's TOML or an imported model's text, which checkpoints keep. Empty for a model
  /// written in C++.
  [[nodiscard]] const std::string& source() const;
  /// Null unless `model.def` names an ONNX file.
  [[nodiscard]] const ImportedModel* onnx_model() const;
  /// Every param with its value, as a TOML table.
  [[nodiscard]] const config::Node& params() const;
  /// What the model asks of its data.
  [[nodiscard]] const ModelNeeds& needs() const;
  /// The model's default [optimizer] table and metrics, which the job overrides.
  [[nodiscard]] const config::Node& default_optimizer() const;
  [[nodiscard]] const std::vector<std::string>& default_metrics() const;
  /// The metrics, data transforms and callbacks that plug-ins add.
  [[nodiscard]] const Hooks& hooks() const;

  /// Builds the graph for a schema, and applies `model.loss` and `model.freeze`.
  [[nodiscard]] Model build(const Schema& schema) const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace edl
