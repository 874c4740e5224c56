// Serialises a decoded ONNX model (a File) back to ONNX, without the values of its weights. A model
// that edl has stored this way is then read and checked like any other ONNX file.
#include <onnx/onnx.pb.h>

#include "core/onnx_import/file.h"

namespace edl::onnx_import {
namespace {

int data_type_code(ElementType type) {
  if (type == ElementType::boolean) return onnx::TensorProto::BOOL;
  return type == ElementType::int64 ? onnx::TensorProto::INT64 : onnx::TensorProto::FLOAT;
}

void encode_tensor(const StoredTensor& tensor, bool with_values, onnx::TensorProto& proto) {
  proto.set_data_type(data_type_code(tensor.type));
  proto.mutable_dims()->Add(tensor.shape.begin(), tensor.shape.end());
  if (with_values) proto.set_raw_data(tensor.bytes());
}

/// A port is one of the model's inputs or outputs.
void encode_port(const OnnxPort& port, onnx::ValueInfoProto& proto) {
  proto.set_name(port.name);
  onnx::TypeProto::Tensor& tensor = *proto.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(data_type_code(port.type));
  for (const std::optional<int64_t>& size : port.dims) {
    onnx::TensorShapeProto::Dimension& dim = *tensor.mutable_shape()->add_dim();
    if (size) dim.set_dim_value(*size);
  }
}

void encode_nodes(const Body& body, onnx::GraphProto& graph);

void encode_attribute(const std::string& name, const Attribute& attribute, onnx::NodeProto& node) {
  onnx::AttributeProto& proto = *node.add_attribute();
  proto.set_name(name);
  proto.mutable_ints()->Add(attribute.integers.begin(), attribute.integers.end());
  proto.mutable_floats()->Add(attribute.reals.begin(), attribute.reals.end());
  for (const std::string& text : attribute.texts) proto.add_strings(text);
  if (attribute.tensor) encode_tensor(*attribute.tensor, /*with_values=*/true, *proto.mutable_t());
  if (!attribute.body) return;
  onnx::GraphProto& graph = *proto.mutable_g();
  encode_nodes(*attribute.body, graph);
  for (const std::string& input : attribute.body->inputs) graph.add_input()->set_name(input);
  for (const std::string& output : attribute.body->outputs) graph.add_output()->set_name(output);
}

void encode_nodes(const Body& body, onnx::GraphProto& graph) {
  for (const Node& node : body.nodes) {
    onnx::NodeProto& proto = *graph.add_node();
    proto.set_name(node.name);
    proto.set_op_type(node.op);
    for (const std::string& name : node.inputs) proto.add_input(name);
    for (const std::string& name : node.outputs) proto.add_output(name);
    for (const auto& [name, attribute] : node.attributes) encode_attribute(name, attribute, proto);
    // Keeps the name and the class of the PyTorch module that the node came from.
    encode_attribute(module_attribute, {.texts = {node.module, node.module_type}}, proto);
  }
}

}  // namespace

std::string encode_file(const File& file) {
  onnx::ModelProto model;
  model.set_domain(without_weights_domain);  // Tells the decoder that the weights are left out.
  model.add_opset_import()->set_version(file.opset);
  // Keeps the known keys of the PyTorch module's `state_dict`.
  for (const std::string& name : file.state_dict_names) model.add_metadata_props()->set_key(name);
  onnx::GraphProto& graph = *model.mutable_graph();
  for (const auto& [name, tensor] : file.tensors) {
    onnx::TensorProto& proto = *graph.add_initializer();
    proto.set_name(name);
    const bool is_weight = file.weight_specs.contains(name);
    encode_tensor(tensor, /*with_values=*/!is_weight, proto);
  }
  for (const OnnxPort& port : file.inputs) encode_port(port, *graph.add_input());
  for (const OnnxPort& port : file.outputs) encode_port(port, *graph.add_output());
  encode_nodes(file.body, graph);
  return model.SerializeAsString();
}

}  // namespace edl::onnx_import
