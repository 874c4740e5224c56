// The state that the layers share while a graph is written as ONNX.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/checkpoint/stored_model.h"
#include "core/graph/graph.h"
#include "core/onnx/columns.h"

namespace edl {

/// A node's output. An image may exist in two layouts, since ONNX's convolutions want the channels
/// first and our shapes have them last.
struct OnnxValue {
  std::string plain;
  std::string channels_first;
};

class Translation {
 public:
  Translation(OnnxWriter& writer, const Graph& model, StoredModel& stored, OnnxInputs inputs)
      : onnx(writer), graph(model), stored_(stored), inputs_(std::move(inputs)) {}

  /// Records the output of the next node.
  void add(OnnxValue value) { values_.push_back(std::move(value)); }
  [[nodiscard]] OnnxValue data(const GraphNode& input) const;

  /// A node's output in that layout, which is transposed on demand.
  std::string plain(int node);
  std::string channels_first(int node);
  [[nodiscard]] bool has_channels_first(int node) const {
    return !values_[node].channels_first.empty();
  }

  /// One of a layer's tensors, in PyTorch's shape.
  std::string tensor(const GraphNode& node, size_t which);

  /// [batch, n, dim]: the bag's rows, each times its factor.
  std::string vectors(const Bag& bag);

  OnnxWriter& onnx;
  const Graph& graph;

 private:
  /// For each field of the table, [batch, n, dim].
  std::vector<std::string> look_up(int table);

  StoredModel& stored_;
  OnnxInputs inputs_;
  std::vector<OnnxValue> values_;
  std::map<int, std::string> tensors_;
  std::map<int, std::vector<std::string>> rows_;
};

}  // namespace edl
