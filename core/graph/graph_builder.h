#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/config/node.h"
#include "core/graph/graph_editor.h"
#include "core/graph/layer_kind.h"
#include "core/graph/task_outputs.h"
#include "include/edl/model.h"

namespace edl {

inline constexpr int64_t max_layers = 5'000;

[[noreturn]] void throw_name_is_taken(const std::string& name, const std::optional<Place>& place);

/// Gives unnamed layers their names: `dense_1`, `dense_2`, `conv_1`, ...
class LayerNamer {
 public:
  std::string next(const std::string& type) { return type + '_' + std::to_string(++counts_[type]); }

 private:
  std::map<std::string, int> counts_;
};

/// Builds a model's graph from layers. Checks each layer as it is added, and then the whole graph
/// against the schema (the data's inputs and labels). A Value is a layer's output, and a Var is a
/// tensor in the graph of operations that the layers are made of.
class GraphBuilder final : public Builder {
 public:
  /// `needs` is what the model requires of its data. Only its limit on ids is used here.
  GraphBuilder(std::string model, GraphEditor& editor, const ModelNeeds& needs,
               const std::vector<LayerKind>& kinds);

  Value image() override;
  /// All of a record's numbers as one vector, including its image's pixels.
  Value numeric() override;
  /// The part of `numeric` that belongs to one tower of a retrieval model.
  Value numeric_of(Tower tower);
  Value add(const LayerCall& call) override;
  /// How many numbers the model must output per record.
  [[nodiscard]] int64_t outputs() const override { return editor_.graph().schema.output_width(); }
  [[noreturn]] void fail(const std::string& problem, const std::string& hint) const override;

  /// Adds a layer from a model's TOML file. `settings` replaces `call.settings`, and carries the
  /// source positions for error messages.
  Value add_from_toml(const LayerCall& call, const config::Node& settings);

  /// For each [task.NAME] table of the job, the labels that it predicts.
  [[nodiscard]] const std::vector<TaskTargets>& tasks() const { return tasks_; }
  /// Sets the output of each of `tasks()`, for a graph whose last layer is built once per task.
  void set_task_outputs(std::vector<Value> outputs) { task_outputs_ = std::move(outputs); }

  /// Returns the logits: the tasks' own output layers, concatenated, if every task has one, and
  /// otherwise `output`. A task's own layer is the one that its table names, else the one given to
  /// `set_task_outputs`, else the one named after the task.
  [[nodiscard]] Var finish(const Value& output);

 private:
  Value add_layer(const LayerCall& call, const config::Node& settings);
  Value input(int field);  // `field` is an index into `Schema::dense`, the numeric inputs.
  Value value_of(int layer);
  void claim_name(const std::string& name, const std::optional<Place>& place);
  [[nodiscard]] std::optional<Value> output_of_task(size_t index) const;
  /// Each task's own output, or an empty list if the tasks share the model's output.
  [[nodiscard]] std::vector<Value> outputs_of_tasks() const;
  void check_output(const Value& output, TaskTargets targets) const;
  /// Throws unless every layer leads to one of `outputs`.
  void check_all_is_used(const std::vector<Value>& outputs) const;
  void check_data_is_read() const;  // Throws if any of the schema's inputs is left unread.

  std::string model_;  // Its name.
  const std::vector<LayerKind>& kinds_;
  std::optional<int64_t> id_limit_;  // The vocabulary's size, if the model fixes it.
  GraphEditor& editor_;
  const Graph& graph_;
  std::map<int, int> input_layers_;            // Index in `Schema::dense` -> its input layer.
  std::vector<std::optional<Place>> places_;   // Each layer's line in the model's TOML file.
  std::vector<std::string> names_;             // Taken names, even of layers left out as unneeded.
  std::map<std::string, Value> named_values_;  // Layer name -> its output after any activation.
  std::vector<TaskTargets> tasks_;
  std::vector<Value> task_outputs_;
  LayerNamer namer_;
  std::optional<Value> numeric_;
};

}  // namespace edl
