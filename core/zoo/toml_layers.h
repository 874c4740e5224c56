#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/config/node.h"
#include "core/graph/graph_builder.h"

namespace edl {

/// `node` with each text `$name` replaced by that entry of `values`. Throws a UserError.
config::Node with_params(config::Node node, const config::Node& values);

/// The [[layer]] tables of a graph file, with their names resolved, in topological order.
class TomlLayers {
 public:
  /// `first_input` feeds a first layer that names no input. Throws a UserError.
  TomlLayers(const config::Node& layers, const std::optional<config::Node>& output,
             const std::string& first_input);

  [[nodiscard]] bool has_type(const std::string& type) const;
  /// `values` are the params. `$outputs` is added to them.
  [[nodiscard]] Value build(GraphBuilder& builder, const config::Node& values) const;

 private:
  struct Entry {
    std::string name;
    std::string type;
    std::string share;  // The layer whose type, settings and weights this one takes, if any.
    std::optional<std::vector<std::string>> inputs;
    bool per_task = false;  // Whether it is built once for each task, with weights of its own.
    config::Node wiring;    // The keys `name`, `type`, `share`, `input` and `per_task`, as written.
    config::Node settings;  // All other keys.

    [[nodiscard]] std::optional<Place> place_of(const char* key) const;
  };

  static Entry read_entry(const config::Node& table);
  [[nodiscard]] size_t index_of(const std::string& name, const std::optional<Place>& place) const;
  /// The name that the layer has for a task: `click.tower` if it is `per_task`, else its own.
  [[nodiscard]] std::string name_for_task(const std::string& name, TaskTargets task) const;
  void name_entries();
  void inherit(Entry& entry) const;
  void connect(const std::string& first_input);
  void sort();
  [[noreturn]] void report_cycle(const std::vector<bool>& sorted) const;

  std::vector<Entry> entries_;                // In the written order.
  std::vector<std::vector<size_t>> sources_;  // Per entry: the entries that it reads.
  std::vector<size_t> order_;
  std::string output_;
};

}  // namespace edl
