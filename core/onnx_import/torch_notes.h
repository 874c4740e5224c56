// What PyTorch's exporters write about a model beside its operators.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/onnx_import/file.h"

namespace edl::onnx_import {

/// Fills in the node's module and call, from its metadata or else from its name.
void read_origin(const std::map<std::string, std::string>& metadata, Node& node);

struct TorchCall {
  std::string function;                // Such as `embedding`, without `aten.` and the overload.
  std::vector<std::string> arguments;  // As text. A list counts as its items.

  /// Empty past the last one.
  [[nodiscard]] std::string argument(size_t index) const {
    return index < arguments.size() ? arguments[index] : "";
  }
  /// A `padding_idx`, or -1 for none.
  [[nodiscard]] int64_t row_argument(size_t index) const;
};
TorchCall torch_call_of(const Node& node);

/// Maps each parameter's name in the traced calls to its name in the `state_dict`.
std::map<std::string, std::string> torch_parameters(const File& file);

/// Makes one node, `edl.EmbeddingBag`, of each loop over records that nn.EmbeddingBag exports to.
void replace_bag_loops(Body& body);

/// Lists the `state_dict`'s names in `file.state_dict_names`. Restores from the metadata: padding
/// rows, `detach`, modules in evaluation mode, the weights of linear layers and embedding bags.
void apply_torch_notes(File& file);

}  // namespace edl::onnx_import
