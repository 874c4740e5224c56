#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/graph/graph.h"
#include "include/edl/layer.h"

namespace edl {

/// The limit on the floats in one record's output, and in one tensor of weights.
inline constexpr int64_t max_tensor_floats = int64_t{1} << 30;

/// What a layer's `make` function uses to complete its graph node and declare its state.
class NodeSetup final : public LayerSetup {
 public:
  /// `owner` is the layer that the state is named after: this node, or the layer that it shares.
  NodeSetup(Graph& graph, GraphNode& node, std::string owner, std::optional<Place> place);

  [[nodiscard]] const Settings& settings() const override { return node_.settings; }
  [[nodiscard]] const std::vector<Shape>& inputs() const override { return inputs_; }
  void set_output(Shape shape) override;
  void add_weight(const std::string& name, Shape shape, Initializer initializer) override;
  [[noreturn]] void fail(const std::string& problem, const std::string& hint) const override;

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] const Shape& input() const { return inputs_.front(); }
  [[nodiscard]] const GraphNode& producer() const { return graph_.nodes[node_.inputs.front()]; }
  /// The first input, which must have `rank` axes. `wanted` describes that, as in "a vector".
  [[nodiscard]] const Shape& input_of_rank(size_t rank, const std::string& wanted,
                                           const std::string& hint = "") const;
  void require_equal_inputs() const;
  /// Fails for a shape that is empty or too large.
  void check_size(const Shape& shape, const std::string& what) const;

  /// Declares a tensor, and prefixes its name with the owner's.
  void add_tensor(TensorSpec tensor);
  /// The full name of one of this layer's tables. `name` may be empty.
  [[nodiscard]] std::string own_table(const std::string& name) const;
  /// Declares that the layer reads `field` from `table`, whose name is a full name and may be that
  /// of another layer's table.
  Bag add_bag(const TableSpec& table, std::optional<uint64_t> padding_id, int field,
              Combiner combiner);
  /// Reads ids that another layer has declared.
  void add_bag(const Bag& bag) { node_.bags.push_back(bag); }

 private:
  Graph& graph_;
  GraphNode& node_;
  std::string owner_;
  std::optional<Place> place_;
  std::vector<Shape> inputs_;
};

}  // namespace edl
