// Decodes an ONNX file's protobuf messages into plain structs (`File`), with its functions inlined.
#include <algorithm>
#include <climits>
#include <set>

#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/onnx.pb.h>

#include "core/base/text.h"
#include "core/onnx_import/file.h"
#include "core/onnx_import/tensor_reader.h"
#include "core/onnx_import/torch_notes.h"

namespace edl::onnx_import {
namespace {

constexpr int64_t first_opset = 11;
constexpr int64_t last_opset = 22;
constexpr int max_nesting = 40;
/// Functions that call each other can double a graph at each level, so inlining has a budget.
constexpr int64_t max_file_nodes = 500'000;
constexpr int64_t max_inlined_bytes = int64_t{1} << 27;

/// The messages in a repeated field that is newer than the ONNX format we were built with.
template <typename Message>
std::vector<Message> newer_field(const std::string& unknown_fields, int number) {
  using Wire = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream input(
      reinterpret_cast<const uint8_t*>(unknown_fields.data()),
      static_cast<int>(unknown_fields.size()));
  std::vector<Message> messages;
  while (const uint32_t tag = input.ReadTag()) {
    std::string bytes;
    const bool is_wanted = tag == Wire::MakeTag(number, Wire::WIRETYPE_LENGTH_DELIMITED);
    if (!(is_wanted ? Wire::ReadBytes(&input, &bytes) : Wire::SkipField(&input, tag))) break;
    if (is_wanted && !messages.emplace_back().ParseFromString(bytes)) messages.pop_back();
  }
  return messages;
}

/// The message's `metadata_props`. `number` is the protobuf field number of `metadata_props`.
template <typename Message>
std::map<std::string, std::string> metadata_of(const Message& message, int number) {
  std::map<std::string, std::string> metadata;
  const auto add = [&](const auto& entries) {
    for (const auto& entry : entries) metadata[entry.key()] = entry.value();
  };
  if constexpr (requires { message.metadata_props(); }) {
    add(message.metadata_props());
  } else {
    add(newer_field<onnx::StringStringEntryProto>(message.unknown_fields(), number));
  }
  return metadata;
}

template <typename Function>
std::vector<onnx::AttributeProto> default_attributes(const Function& function) {
  if constexpr (requires { function.attribute_proto(); }) {
    return {function.attribute_proto().begin(), function.attribute_proto().end()};
  } else {
    // 11 is the protobuf field number of `attribute_proto`.
    return newer_field<onnx::AttributeProto>(function.unknown_fields(), 11);
  }
}

bool is_onnx_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string qualified(const std::string& domain, const std::string& name) {
  return is_onnx_domain(domain) ? name : domain + '.' + name;
}

/// The scope of a node: one inlined call of a function in the file, or else the model's own graph.
struct Frame {
  int depth = 0;
  const Node* caller = nullptr;
  std::string prefix;                            // Makes the names of local values unique.
  std::map<std::string, std::string> arguments;  // Maps the function's inputs to the caller's.

  [[nodiscard]] std::string rename(const std::string& name) const {
    const auto found = arguments.find(name);
    if (found != arguments.end()) return found->second;
    return name.empty() ? name : prefix + name;
  }
};

class Decoder {
 public:
  Decoder(const onnx::ModelProto& model, TensorReader& tensors) : tensors_(tensors) {
    for (const onnx::FunctionProto& function : model.functions()) {
      if (!functions_.emplace(qualified(function.domain(), function.name()), &function).second) {
        throw Refusal("has two functions named " + backticked(function.name()));
      }
    }
  }

  void add_node(const onnx::NodeProto& proto, const Frame& frame, Body& body) {
    if (frame.caller) spend(static_cast<int64_t>(proto.ByteSizeLong()));
    if (++node_count_ > max_file_nodes) {
      throw Refusal(fmt::format("is too large: it has over {} nodes", with_commas(max_file_nodes)));
    }
    Node node{.name = proto.name(), .op = qualified(proto.domain(), proto.op_type())};
    for (const std::string& name : proto.input()) node.inputs.push_back(rename(frame, name));
    for (const std::string& name : proto.output()) node.outputs.push_back(rename(frame, name));
    if (node.name.empty() && !node.outputs.empty()) node.name = node.outputs[0];
    for (const onnx::AttributeProto& attribute : proto.attribute()) {
      if (attribute.ref_attr_name().empty()) {
        node.attributes[attribute.name()] = attribute_of(attribute, frame);
      } else if (frame.caller && frame.caller->find_attribute(attribute.ref_attr_name())) {
        node.attributes[attribute.name()] = passed_on(*frame.caller, attribute.ref_attr_name());
      }
    }
    read_torch_origin(metadata_of(proto, /*number=*/9), node);
    if (frame.caller && node.module.empty()) {  // Inherits the caller's PyTorch module.
      spend(std::ssize(frame.caller->module) + std::ssize(frame.caller->module_type));
      node.module = frame.caller->module;
      node.module_type = frame.caller->module_type;
    }
    const auto function = functions_.find(node.op);
    if (function == functions_.end()) {
      body.nodes.push_back(std::move(node));
    } else {
      inline_call(*function->second, node, frame, body);
    }
  }

 private:
  /// Charges an estimate of the memory that inlining takes against `max_inlined_bytes`.
  void spend(int64_t bytes) {
    inlined_bytes_ += bytes;
    if (inlined_bytes_ > max_inlined_bytes)
      throw Refusal("is too large once its functions are inlined");
  }

  std::string rename(const Frame& frame, const std::string& name) {
    std::string renamed = frame.rename(name);
    if (frame.caller) spend(std::ssize(renamed) + 32);
    return renamed;
  }

  /// The caller's attribute `name`, for a node of the function that refers to it.
  const Attribute& passed_on(const Node& caller, const std::string& name) {
    const Attribute& attribute = *caller.find_attribute(name);
    if (attribute.body) throw Refusal("passes a graph to a function, which is not supported");
    spend(8 * (std::ssize(attribute.integers) + std::ssize(attribute.reals)));
    for (const std::string& text : attribute.texts) spend(std::ssize(text) + 32);
    return attribute;
  }

  static int deeper(const Frame& frame) {
    if (frame.depth == max_nesting) {
      throw Refusal("has a cycle of functions, or nests them or its branches too deeply");
    }
    return frame.depth + 1;
  }

  void inline_call(const onnx::FunctionProto& function, Node& call, const Frame& outer,
                   Body& body) {
    spend(static_cast<int64_t>(function.ByteSizeLong()));
    Frame frame{deeper(outer), &call, fmt::format("function {}/", node_count_)};
    for (const onnx::AttributeProto& fallback : default_attributes(function)) {
      call.attributes.emplace(fallback.name(), attribute_of(fallback, frame));
    }
    for (int i = 0; i < function.input_size(); ++i)
      frame.arguments[function.input(i)] = call.input(i);
    for (const onnx::NodeProto& node : function.node()) add_node(node, frame, body);
    for (int i = 0; i < std::min<int64_t>(function.output_size(), std::ssize(call.outputs)); ++i) {
      spend(std::ssize(call.name) + std::ssize(call.module) + 256);
      body.nodes.push_back({.name = call.name,
                            .op = "Identity",
                            .inputs = {rename(frame, function.output(i))},
                            .outputs = {call.outputs[i]},
                            .module = call.module});
    }
  }

  /// Decodes a subgraph, such as a branch of an If or the body of a Loop.
  Body branch_of(const onnx::GraphProto& graph, Frame frame) {
    frame.depth = deeper(frame);
    Body body;
    for (const auto& input : graph.input()) body.inputs.push_back(rename(frame, input.name()));
    for (const onnx::TensorProto& tensor : graph.initializer()) {
      body.nodes.push_back({.op = "Constant", .outputs = {rename(frame, tensor.name())}});
      body.nodes.back().attributes["value"].tensor = tensors_.read(tensor);
    }
    for (const onnx::NodeProto& node : graph.node()) add_node(node, frame, body);
    for (const auto& output : graph.output()) body.outputs.push_back(rename(frame, output.name()));
    return body;
  }

  Attribute attribute_of(const onnx::AttributeProto& proto, const Frame& frame) {
    Attribute attribute{{proto.ints().begin(), proto.ints().end()},
                        {proto.floats().begin(), proto.floats().end()},
                        {proto.strings().begin(), proto.strings().end()}};
    // Some exporters leave out an attribute's value when it is 0.
    if (proto.has_i() || proto.type() == onnx::AttributeProto::INT)
      attribute.integers = {proto.i()};
    if (proto.has_f() || proto.type() == onnx::AttributeProto::FLOAT) attribute.reals = {proto.f()};
    if (proto.has_s()) attribute.texts = {proto.s()};
    if (proto.has_t()) attribute.tensor = tensors_.read(proto.t());
    if (proto.has_g()) attribute.body = branch_of(proto.g(), frame);
    return attribute;
  }

  TensorReader& tensors_;
  std::map<std::string, const onnx::FunctionProto*> functions_;
  int64_t node_count_ = 0;
  int64_t inlined_bytes_ = 0;
};

/// The name, type and shape of one of the model's inputs or outputs.
OnnxPort port_of(const onnx::ValueInfoProto& info) {
  const onnx::TypeProto::Tensor& tensor = info.type().tensor_type();
  const std::optional<ElementType> type = element_type_of(tensor.elem_type());
  if (!type || tensor.shape().dim_size() > max_rank) {
    throw Refusal(
        fmt::format("has the input or output {}, which is not a tensor of numbers with at "
                    "most {} axes",
                    backticked(info.name()), max_rank));
  }
  OnnxPort port{info.name(), *type};
  for (const onnx::TensorShapeProto::Dimension& dim : tensor.shape().dim()) {
    if (dim.dim_value() > max_tensor_elements) {
      throw Refusal(
          fmt::format("has the input or output {}, which is too large", backticked(info.name())));
    }
    const bool is_fixed = dim.has_dim_value() && dim.dim_value() >= 0;
    port.dims.push_back(is_fixed ? std::optional(dim.dim_value()) : std::nullopt);
  }
  return port;
}

int64_t opset_of(const onnx::ModelProto& model) {
  int64_t opset = 0;
  for (const onnx::OperatorSetIdProto& entry : model.opset_import()) {
    if (is_onnx_domain(entry.domain())) opset = entry.version();
  }
  if (opset < first_opset || opset > last_opset) {
    throw Refusal(fmt::format("uses opset {}, and only {} to {} are supported", opset, first_opset,
                              last_opset),
                  "export with opset_version=20");
  }
  return opset;
}

}  // namespace

// `folder` holds the model's external tensor files, if it has any.
File decode_file(std::string_view bytes, const std::optional<std::string>& folder) {
  onnx::ModelProto model;
  if (bytes.size() > INT_MAX ||
      !model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
      model.graph().output_size() == 0) {
    throw Refusal("is not an ONNX model, or is damaged or cut short");
  }
  const onnx::GraphProto& graph = model.graph();
  if (graph.sparse_initializer_size() > 0)
    throw Refusal("has sparse tensors, which are not supported");
  File file{.producer = model.producer_name(), .opset = opset_of(model)};
  // edl stores an imported model's graph without its weights, and marks it with this domain.
  file.lacks_weight_values = !folder && model.domain() == without_weights_domain;
  file.torch_signature =
      metadata_of(graph, /*number=*/16)["pkg.torch.export.ExportedProgram.graph_signature"];
  if (file.lacks_weight_values) {
    for (const auto& entry : model.metadata_props()) file.state_dict_names.insert(entry.key());
  }

  TensorReader tensors(folder);
  for (onnx::TensorProto& tensor : *model.mutable_graph()->mutable_initializer()) {
    if (tensor.name().empty() ||
        !file.tensors.emplace(tensor.name(), tensors.read(tensor, file.lacks_weight_values))
             .second) {
      throw Refusal("is damaged: it has no name of its own for the tensor " +
                    backticked(tensor.name()));
    }
    std::string().swap(*tensor.mutable_raw_data());  // Frees the protobuf's copy.
  }
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (file.tensors.contains(input.name())) continue;
    file.inputs.push_back(port_of(input));
    file.body.inputs.push_back(input.name());
  }
  Decoder decoder(model, tensors);
  for (const onnx::NodeProto& node : graph.node()) decoder.add_node(node, {}, file.body);
  for (const onnx::ValueInfoProto& output : graph.output()) {
    file.outputs.push_back(port_of(output));
    file.body.outputs.push_back(output.name());
  }
  return file;
}

}  // namespace edl::onnx_import
