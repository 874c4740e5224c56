#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/config/node.h"
#include "core/graph/graph_editor.h"
#include "core/graph/layer_kind.h"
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

/// Checks each layer as it is added, and then the whole graph against the schema.
class GraphBuilder final : public Builder {
 public:
  GraphBuilder(std::string model, GraphEditor& editor, const ModelNeeds& needs,
               const std::vector<LayerKind>& kinds);

  Value image() override;
  Value numeric() override;
  Value add(const LayerCall& call) override;
  [[nodiscard]] int64_t outputs() const override { return editor_.graph().schema.output_width(); }
  [[noreturn]] void fail(const std::string& problem, const std::string& hint) const override;

  /// Adds a layer from a graph file. `settings` replaces `call.settings`, and has source places.
  Value add_from_toml(const LayerCall& call, const config::Node& settings);

  /// Returns the logits.
  [[nodiscard]] Var finish(const Value& output);

 private:
  Value input(int field);
  Value value_of(int layer);
  void claim_name(const std::string& name, const std::optional<Place>& place);
  void check_output(const Value& output) const;
  void check_all_is_used(int output) const;
  void check_data_is_read() const;

  std::string model_;
  const std::vector<LayerKind>& kinds_;
  std::optional<int64_t> id_limit_;
  GraphEditor& editor_;
  const Graph& graph_;
  std::map<int, int> input_layers_;           // By dense field.
  std::vector<std::optional<Place>> places_;  // One per layer.
  std::vector<std::string> names_;            // Taken names, even of layers that built nothing.
  LayerNamer namer_;
  std::optional<Value> numeric_;
};

}  // namespace edl
