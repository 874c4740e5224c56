// Reads the notes (metadata) that PyTorch's exporters write into an ONNX file.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/onnx_import/file.h"

namespace edl::onnx_import {

/// Records in `node` the PyTorch module and the traced call that it came from. If `metadata` names
/// no module, the module is taken from the node's name.
void read_torch_origin(const std::map<std::string, std::string>& metadata, Node& node);

/// The traced PyTorch call that an ONNX node came from.
struct TorchCall {
  std::string function;                // Such as `embedding`, without `aten.` and the overload.
  std::vector<std::string> arguments;  // As text. Each item of a list counts as one argument.

  /// Returns "" if `index` is past the last argument.
  [[nodiscard]] std::string argument(size_t index) const {
    return index < arguments.size() ? arguments[index] : "";
  }
  /// Parses an embedding's `padding_idx` argument. Gives -1 (no padding row) if it is not a number.
  [[nodiscard]] int64_t padding_index_argument(size_t index) const;
};
TorchCall torch_call_of(const Node& node);

/// Maps each parameter's name in the traced calls to its name in the `state_dict`.
std::map<std::string, std::string> torch_parameters(const File& file);

/// nn.EmbeddingBag is exported as a loop over the records. Replaces each such loop with one
/// `edl.EmbeddingBag` node.
void replace_bag_loops(Body& body);

/// Lists the `state_dict`'s names in `file.state_dict_names`. Uses the metadata to restore what the
/// export lost and training needs: embeddings' padding rows, `detach()`, modules in evaluation
/// mode, linear layers' weights, and embedding bags.
void apply_torch_notes(File& file);

}  // namespace edl::onnx_import
