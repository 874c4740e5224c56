// An ONNX file as plain data, with its functions inlined and every tensor converted to float32,
// int64 or boolean.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/blob.h"
#include "core/onnx_import/onnx_model.h"
#include "core/schema/state_layout.h"

namespace edl::onnx_import {

/// What is wrong with a file. The message is printed after the file's name.
class Refusal : public std::runtime_error {
 public:
  explicit Refusal(const std::string& message, std::string advice = "")
      : std::runtime_error(message), hint(std::move(advice)) {}

  std::string hint;
};

inline constexpr const char* export_hint =
    "call model.train(), and export with torch.onnx.export(model, inputs, \"net.onnx\", "
    "optimize=False, dynamic_shapes=[{0: \"batch\"} for _ in inputs]), where `inputs` is a tuple "
    "of examples with at least two records";

struct StoredTensor {
  ElementType type = ElementType::float32;
  Shape shape;
  std::optional<Blob> elements;  // Unset for a weight of a model that edl stored without weights.

  /// The elements as files hold them, with a byte for each boolean.
  [[nodiscard]] std::string bytes() const;
};

struct Node;

/// The model's graph, or a branch of one of its nodes.
struct Body {
  std::vector<std::string> inputs;
  std::vector<Node> nodes;
  std::vector<std::string> outputs;
};

/// A node's attribute. A single number or string is stored as a list of one.
struct Attribute {
  std::vector<int64_t> integers;
  std::vector<float> reals;
  std::vector<std::string> texts;
  std::optional<StoredTensor> tensor;
  std::optional<Body> body;
};

struct Node {
  std::string name;
  std::string op;                   // Outside ONNX's own domain, `domain.Name`.
  std::vector<std::string> inputs;  // Here and in `outputs`, an omitted optional value is "".
  std::vector<std::string> outputs;
  std::map<std::string, Attribute, std::less<>> attributes;

  // What PyTorch's exporters tell of the node's origin. Each may be empty.
  std::string module;       // Such as `layer1.0.conv1`.
  std::string module_type;  // Such as `Conv2d`.
  std::string torch_call;   // The traced call as text. It is not serialised.

  [[nodiscard]] const Attribute* find_attribute(std::string_view attribute) const;
  /// These four return `default_value` if the node has no value for the attribute.
  [[nodiscard]] int64_t integer(std::string_view attribute, int64_t default_value) const;
  [[nodiscard]] float real(std::string_view attribute, float default_value) const;
  [[nodiscard]] std::string text(std::string_view attribute,
                                 const std::string& default_value) const;
  [[nodiscard]] Shape integers(std::string_view attribute, const Shape& default_value = {}) const;
  /// The name of input `index`, or empty if the node has fewer inputs.
  [[nodiscard]] std::string input(size_t index) const;
};

// edl's own node attributes, for what ONNX cannot say.
/// On an embedding lookup: the row that takes no gradient (PyTorch's `padding_idx`).
inline constexpr const char* padding_attribute = "edl.padding";
/// 1 on a BatchNormalization or Dropout that stays in eval mode, or an Identity from `detach()`.
inline constexpr const char* eval_mode_attribute = "edl.fixed";

/// The ONNX domain that marks a model that edl stored without weights. In such a model, each node
/// keeps its `module` and `module_type` in `module_attribute`.
inline constexpr const char* without_weights_domain = "edl.without_weights";
inline constexpr const char* module_attribute = "edl.module";

/// A sign that the export changed how the weights `names` would train.
struct ExportProblem {
  bool is_error = false;  // If false, it is a warning.
  std::string message;
  std::string hint;
  std::vector<std::string> names;
};

/// Invariant: the nodes are in topological order, and each is needed by an output of the model.
struct File {
  std::string name;
  std::string producer;
  int64_t opset = 0;
  bool lacks_weight_values = false;  // True if it has the domain `without_weights_domain`.
  std::string torch_signature;       // The parameters and buffers, as PyTorch's dynamo lists them.

  Body body;
  std::map<std::string, StoredTensor> tensors;  // ONNX's initializers, by name.
  std::vector<OnnxPort> inputs;                 // A port describes a model's input or output.
  std::vector<OnnxPort> outputs;

  std::set<std::string> state_dict_names;  // The `state_dict` keys that the file reveals.
  /// The entries of `tensors` that are parameters or running statistics, under the same names.
  std::map<std::string, TensorSpec> weight_specs;
  std::vector<OnnxWeight> weights;  // The same tensors as a list, in order of first use.
  std::vector<ExportProblem> export_problems;
};

/// Input `position` of a node.
struct Use {
  const Node* node = nullptr;
  size_t position = 0;

  [[nodiscard]] bool is(std::string_view op, size_t at) const {
    return node->op == op && position == at;
  }
};
using Uses = std::map<std::string, std::vector<Use>>;  // By the name of the value that is read.

/// Visits the nodes in order, with those of their branches.
void each_node(const Body& body, const std::function<void(const Node&)>& visit);
/// The nodes that read each value, in order, except nodes that read only its shape or type.
Uses uses_in(const Body& body);

/// Refuses a value that is read before it is defined, as in a cycle, or that is defined twice.
void check_topological_order(const File& file);
/// Removes the nodes, the outputs of nodes and the tensors that the model's outputs do not need.
/// Tensors of the `state_dict` stay.
void prune(File& file);

/// Nothing for a code of ONNX's `DataType` that is neither a real number nor a boolean.
std::optional<ElementType> element_type_of(int64_t code);

/// `folder` holds the model's external data files. If it is unset, external data is refused.
File decode_file(std::string_view bytes, const std::optional<std::string>& folder);
/// Serialises `file` as ONNX, leaving out the values of its weights.
std::string encode_file(const File& file);

}  // namespace edl::onnx_import
