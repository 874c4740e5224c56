// Reads the metadata that PyTorch's exporters write into an ONNX file, and restores what training
// needs from it: parameter names, padding rows, `detach()` and modules in evaluation mode.
#include "core/onnx_import/torch_notes.h"

#include <algorithm>
#include <charconv>

#include "core/base/text.h"
#include "core/onnx_import/weights.h"

namespace edl::onnx_import {
namespace {

std::vector<std::string> split_at(const std::string& text, std::string_view separator) {
  std::vector<std::string> parts;
  size_t start = 0;
  for (size_t end = 0; (end = text.find(separator, start)) != std::string::npos;) {
    parts.push_back(text.substr(start, end - start));
    start = end + separator.size();
  }
  parts.push_back(text.substr(start));
  return parts;
}

/// The text between `open` and `close`, or "" if either is missing.
std::string between(const std::string& text, std::string_view open, std::string_view close) {
  const size_t start = text.find(open);
  if (start == std::string::npos) return "";
  const size_t end = text.find(close, start + open.size());
  if (end == std::string::npos) return "";
  return text.substr(start + open.size(), end - start - open.size());
}

/// The TorchScript exporter names a node like `/layer1/layer1.0/conv1/Conv`, for `layer1.0.conv1`.
std::string module_in_name(const std::string& name) {
  if (!name.starts_with('/')) return "";
  const std::vector<std::string> parts = split_at(name, "/");
  std::string module;
  for (size_t i = 1; i + 1 < parts.size(); ++i) {
    const bool repeats_parent = i > 1 && parts[i].starts_with(parts[i - 1] + '.');
    module += repeats_parent ? parts[i].substr(parts[i - 1].size()) : '.' + parts[i];
  }
  return module.empty() ? "" : module.substr(1);
}

/// `torch_signature` is the dynamo exporter's list of parameters and buffers, one on each line. The
/// TorchScript exporter writes none, so all its tensors count, except the anonymous ones: those
/// that it computed from weights and made up a name for.
void list_state_dict_names(File& file) {
  for (const std::string& line : split_at(file.torch_signature, "\n")) {
    if (line.find(": PARAMETER ") != std::string::npos || line.ends_with("persistent=True")) {
      file.state_dict_names.insert(between(line, "target='", "'"));
    }
  }
  if (file.torch_signature.empty() && file.producer == "pytorch") {
    for (const auto& [name, tensor] : file.tensors) {
      if (!is_anonymous(name)) file.state_dict_names.insert(name);
    }
  }
  std::erase_if(file.state_dict_names,
                [](const auto& name) { return name.ends_with("num_batches_tracked"); });
}

bool is_true_constant(const std::string& name,
                      const std::map<std::string, StoredTensor>& constants) {
  const auto found = constants.find(name);
  return found != constants.end() && found->second.type == ElementType::boolean &&
         found->second.bytes() == "\1";
}

/// Marks the BatchNorm and Dropout nodes that must stay in evaluation mode. If all were exported in
/// evaluation mode, none is marked and all train. If only some were, those are marked.
void mark_evaluation_mode(File& file) {
  std::map<std::string, StoredTensor> constants = file.tensors;
  std::vector<Node*> eval_mode_nodes;
  bool any_trains = false;
  for (Node& node : file.body.nodes) {
    const Attribute* value = node.op == "Constant" ? node.find_attribute("value") : nullptr;
    if (value && value->tensor && !node.outputs.empty())
      constants[node.outputs[0]] = *value->tensor;
    if (node.op != "BatchNormalization" && node.op != "Dropout") continue;
    // Attention's Dropout node states no mode, since an export in evaluation mode omits the node.
    if (torch_call_of(node).function == "scaled_dot_product_attention") continue;
    // The training flag is input 2 of ONNX's Dropout, and argument 5 of PyTorch's batch_norm.
    const bool trains = node.integer("training_mode", 0) != 0 ||
                        is_true_constant(node.input(2), constants) ||
                        torch_call_of(node).argument(5) == "True" ||
                        (node.op == "BatchNormalization" && node.outputs.size() > 1);
    any_trains |= trains;
    if (!trains) eval_mode_nodes.push_back(&node);
  }
  std::vector<std::string> running_means;  // Each is a BatchNormalization's input 3.
  for (Node* node : eval_mode_nodes) {
    if (any_trains) node->attributes[eval_mode_attribute].integers = {1};
    if (file.tensors.contains(node->input(3))) running_means.push_back(node->input(3));
  }
  if (any_trains || running_means.empty() || file.producer != "pytorch") return;
  file.export_problems.push_back(
      {/*is_error=*/false, "was exported in eval(), but its BatchNorm will train",
       "to keep it in evaluation mode, add \"*running_*\" to `model.freeze`", running_means});
}

/// The dynamo exporter hands a BatchNorm's statistics from call to call through Identity nodes.
void join_batch_norm_calls(File& file) {
  std::map<std::string, std::string> sources;
  for (Node& node : file.body.nodes) {
    for (std::string& input : node.inputs) {
      if (sources.contains(input)) input = sources[input];
    }
    if (node.op == "Identity" && file.tensors.contains(node.input(0)) && !node.outputs.empty() &&
        torch_call_of(node).function.find("batch_norm") != std::string::npos) {
      sources[node.outputs[0]] = node.inputs[0];
    }
  }
  std::erase_if(file.body.nodes, [&](const Node& node) {
    return !node.outputs.empty() && sources.contains(node.outputs[0]) &&
           std::ranges::count(file.body.outputs, node.outputs[0]) == 0;
  });
}

void note_updated_buffers(File& file) {
  std::vector<std::string> buffers;
  for (const std::string& line : split_at(file.torch_signature, "\n")) {
    const std::string name = between(line, "BUFFER_MUTATION target='", "'");
    if (name.empty() || name.ends_with("running_mean") || name.ends_with("running_var") ||
        name.ends_with("num_batches_tracked")) {
      continue;
    }
    buffers.push_back(name);
  }
  if (buffers.empty()) return;
  file.export_problems.push_back(
      {/*is_error=*/false,
       "updates buffers in `forward`, which stay constant here: " + listed(buffers),
       "only BatchNorm's statistics can move", buffers});
}

StoredTensor transposed_matrix(const StoredTensor& matrix) {
  StoredTensor result{.shape = {matrix.shape[1], matrix.shape[0]},
                      .elements = HeapAllocator().allocate(matrix.elements->size())};
  // `to_stored_layout` undoes the permutation of axes in `memory_order`, and so transposes.
  to_stored_layout({.shape = result.shape, .stored_axes = result.shape, .memory_order = {1, 0}},
                   matrix.elements->as<float>(), result.elements->as<float>());
  return result;
}

/// The dynamo exporter's optimiser replaces a linear layer's weight by a nameless transpose of it.
void restore_linear_weights(File& file) {
  const std::map<std::string, std::string> parameters = torch_parameters(file);
  std::map<std::string, std::string> restored;  // Nameless matrix -> its parameter's name.
  std::vector<Node> nodes;
  for (Node& node : file.body.nodes) {
    const TorchCall call = torch_call_of(node);
    const auto parameter = parameters.find(call.argument(1));
    const auto matrix = file.tensors.find(node.input(1));
    if (node.op == "MatMul" && call.function == "linear" && parameter != parameters.end() &&
        matrix != file.tensors.end() && !file.state_dict_names.contains(matrix->first) &&
        matrix->second.type == ElementType::float32 && matrix->second.shape.size() == 2 &&
        restored.emplace(matrix->first, parameter->second).first->second == parameter->second) {
      const std::string& name = parameter->second;
      if (!file.tensors.contains(name)) file.tensors[name] = transposed_matrix(matrix->second);
      node.inputs[1] = "edl.transposed " + std::to_string(nodes.size());
      nodes.push_back(
          {node.name, "Transpose", {name}, {node.inputs[1]}, {}, node.module, node.module_type});
    }
    nodes.push_back(std::move(node));
  }
  file.body.nodes = std::move(nodes);
}

}  // namespace

void read_torch_origin(const std::map<std::string, std::string>& metadata, Node& node) {
  // A model that edl stored itself keeps each node's PyTorch module and its type in an attribute.
  const auto kept = node.attributes.extract(module_attribute);
  if (kept && kept.mapped().texts.size() == 2) {
    node.module = kept.mapped().texts[0];
    node.module_type = kept.mapped().texts[1];
    return;
  }
  node.module = module_in_name(node.name);
  const auto call = metadata.find("pkg.torch.onnx.fx_node");
  if (call != metadata.end()) node.torch_call = call->second;
  // The `namespace` entry lists the enclosing modules and then the call, as in
  // `: Net/layer1: torch.nn.Sequential/layer1.0: torch.nn.ReLU/relu: aten.relu.default`.
  const auto scopes = metadata.find("namespace");
  if (scopes == metadata.end()) return;
  const std::vector<std::string> parts = split_at(scopes->second, "/");
  if (parts.size() < 3 || parts[parts.size() - 2].starts_with("_empty_nn_module_stack")) return;
  const std::string& innermost = parts[parts.size() - 2];
  node.module = split_at(innermost, ": ")[0];
  node.module_type = split_at(split_at(innermost, ": ").back(), ".").back();
}

int64_t TorchCall::padding_index_argument(size_t index) const {
  const std::string text = argument(index);
  int64_t row = -1;
  std::from_chars(text.data(), text.data() + text.size(), row);
  return row;
}

TorchCall torch_call_of(const Node& node) {
  TorchCall call{between(node.torch_call, "target=torch.ops.aten.", ".")};
  for (std::string argument : split_at(between(node.torch_call, "(args = (", "), kwargs"), ", ")) {
    std::erase_if(argument,
                  [](char c) { return std::string_view("%[],").find(c) != std::string::npos; });
    call.arguments.push_back(std::move(argument));
  }
  return call;
}

// Maps each parameter's name in the traced FX graph to its name in PyTorch's `state_dict`.
std::map<std::string, std::string> torch_parameters(const File& file) {
  std::map<std::string, std::string> parameters;
  for (const std::string& line : split_at(file.torch_signature, "\n")) {
    const std::string name = between(line, ": PARAMETER target='", "'");
    if (!name.empty()) parameters[line.substr(0, line.find(':'))] = name;
  }
  return parameters;
}

void apply_torch_notes(File& file) {
  list_state_dict_names(file);
  for (Node& node : file.body.nodes) {
    const TorchCall call = torch_call_of(node);
    if (node.op == "Gather" && call.function == "embedding") {
      node.attributes[padding_attribute].integers = {call.padding_index_argument(2)};
    }
    // On an Identity node, this attribute stops the gradient.
    if (node.op == "Identity" && call.function == "detach")
      node.attributes[eval_mode_attribute].integers = {1};
  }
  join_batch_norm_calls(file);
  note_updated_buffers(file);
  mark_evaluation_mode(file);
  restore_linear_weights(file);
  replace_bag_loops(file.body);  // nn.EmbeddingBag is exported as a loop, which becomes one node.
}

}  // namespace edl::onnx_import
