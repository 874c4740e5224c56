#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/config/node.h"
#include "core/graph/graph_builder.h"

namespace edl {

/// Returns `node` with each string `$name` replaced by the entry `name` of `values`. Throws a
/// UserError if there is no such entry.
config::Node with_params(config::Node node, const config::Node& values);

/// The [[layer]] tables of a model's TOML file, with their names resolved, in topological order.
class TomlLayers {
 public:
  /// `output` names the model's output layer, by default the last. `first_input` feeds a first
  /// layer that names no input. Throws a UserError.
  TomlLayers(const config::Node& layers, const std::optional<config::Node>& output,
             const std::string& first_input);

  [[nodiscard]] bool has_type(const std::string& type) const;
  /// `values` holds the model's hyperparameters, which a layer's settings cite as `$name`. A layer
  /// may also cite `$outputs`, the model's number of outputs. In a layer that is built once for
  /// each task of a multi-task model, it is that task's number.
  [[nodiscard]] Value build(GraphBuilder& builder, const config::Node& values) const;

 private:
  struct Entry {
    std::string name;
    std::string type;
    std::string share;  // The layer whose type, settings and weights this one takes, if any.
    std::optional<std::vector<std::string>> inputs;
    bool per_task = false;  // Whether it is built once for each task, with weights of its own.
    config::Node wiring;    // The keys `name`, `type`, `share`, `input` and `per_task`, as written.
    config::Node settings;  // The layer's keys that are not in `wiring`.

    [[nodiscard]] std::optional<Place> place_of(const char* key) const;
  };

  static Entry read_entry(const config::Node& table);
  [[nodiscard]] size_t index_of(const std::string& name, const std::optional<Place>& place) const;
  /// Returns `TASK.name` for a `per_task` layer of a multi-task model, and otherwise `name`.
  [[nodiscard]] std::string name_for_task(const std::string& name, TaskTargets task) const;
  void name_entries();               // Gives unnamed layers their default names.
  void inherit(Entry& entry) const;  // Copies the type and settings of the layer `entry.share`.
  void connect(const std::string& first_input);  // Fills `sources_`.
  void sort();
  [[noreturn]] void report_cycle(const std::vector<bool>& sorted) const;

  std::vector<Entry> entries_;                // In the written order.
  std::vector<std::vector<size_t>> sources_;  // Per entry: the entries that it reads.
  std::vector<size_t> order_;                 // Indices of `entries_`, in topological order.
  std::string output_;                        // The name of the output layer.
};

}  // namespace edl
