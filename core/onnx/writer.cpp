// Builds an ONNX model for export. Large tensors may go into a data file beside the model's own
// file, which ONNX calls external data.
#include "core/onnx/writer.h"

#include <algorithm>
#include <climits>
#include <exception>
#include <unordered_map>
#include <unordered_set>

#include <fmt/core.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "core/base/error.h"
#include "onnx/onnx.pb.h"

namespace edl {
namespace {

// ONNX Runtime 1.13 and later support these versions.
constexpr int64_t onnx_ir_version = 8;
constexpr int64_t onnx_opset = 17;
// A model with `StringSplit` needs the versions below, and ONNX Runtime 1.17. Every other
// exported operator means the same in opsets 17 and 20.
constexpr int64_t onnx_text_ir_version = 9;
constexpr int64_t onnx_text_opset = 20;
constexpr int64_t onnx_ml_opset = 2;
constexpr const char* onnx_ml_domain = "ai.onnx.ml";

/// Tensors in a data file start on a page, so that a runtime can map them. A tensor smaller than a
/// page stays in the model's own file.
constexpr int64_t onnx_page_bytes = 4096;
constexpr int onnx_buffer_bytes = 1 << 20;

/// Protocol Buffers is not exception-safe, so a write's exception is kept, to be thrown later.
struct OutputFileStream final : google::protobuf::io::CopyingOutputStream {
  explicit OutputFileStream(OutputFile& output) : file(output) {}

  bool Write(const void* bytes, int size) override {
    try {
      file.write({static_cast<const std::byte*>(bytes), static_cast<size_t>(size)});
    } catch (...) {
      failure = std::current_exception();
    }
    return !failure;
  }

  OutputFile& file;
  std::exception_ptr failure;
};

struct AttributeSetter {
  onnx::AttributeProto& proto;

  void operator()(int64_t value) const {
    proto.set_type(onnx::AttributeProto::INT);
    proto.set_i(value);
  }
  void operator()(float value) const {
    proto.set_type(onnx::AttributeProto::FLOAT);
    proto.set_f(value);
  }
  void operator()(const std::string& value) const {
    proto.set_type(onnx::AttributeProto::STRING);
    proto.set_s(value);
  }
  void operator()(const std::vector<int64_t>& values) const {
    proto.set_type(onnx::AttributeProto::INTS);
    proto.mutable_ints()->Assign(values.begin(), values.end());
  }
  void operator()(const std::vector<std::string>& values) const {
    proto.set_type(onnx::AttributeProto::STRINGS);
    proto.mutable_strings()->Assign(values.begin(), values.end());
  }
};

void declare_value(onnx::ValueInfoProto& info, const std::string& name, OnnxType type,
                   const Shape& shape) {
  info.set_name(name);
  onnx::TypeProto::Tensor& tensor = *info.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int32_t>(type));
  tensor.mutable_shape()->add_dim()->set_dim_param("batch");
  for (const int64_t length : shape) {
    onnx::TensorShapeProto::Dimension& axis = *tensor.mutable_shape()->add_dim();
    if (length == OnnxWriter::free_length) {
      axis.set_dim_param(name + "_length");
    } else {
      axis.set_dim_value(length);
    }
  }
}

/// Keeps the items for which `is_needed` holds. Items are tested from last to first.
template <typename List, typename IsNeeded>
void keep_needed(List& list, const IsNeeded& is_needed) {
  int first = list.size();
  for (int index = list.size(); index-- > 0;) {
    if (is_needed(list[index])) list.SwapElements(index, --first);
  }
  list.DeleteSubrange(0, first);
}

void drop_unused(onnx::GraphProto& graph) {
  std::unordered_set<std::string> used;
  for (const onnx::ValueInfoProto& output : graph.output()) used.insert(output.name());
  keep_needed(*graph.mutable_node(), [&](const onnx::NodeProto& node) {
    const auto is_used = [&](const std::string& name) { return used.contains(name); };
    if (std::ranges::none_of(node.output(), is_used)) return false;
    used.insert(node.input().begin(), node.input().end());
    return true;
  });
  keep_needed(*graph.mutable_initializer(),
              [&](const onnx::TensorProto& tensor) { return used.contains(tensor.name()); });
}

}  // namespace

struct OnnxWriter::State {
  /// Reserves a unique name: `wanted`, with a number appended if it is taken.
  std::string claim(const std::string& wanted) {
    std::string name = wanted;
    while (!last_suffix.try_emplace(name, 1).second)
      name = fmt::format("{}_{}", wanted, ++last_suffix[wanted]);
    return name;
  }

  onnx::TensorProto& add_tensor(const std::string& name, OnnxType type, const Shape& shape) {
    onnx::TensorProto& tensor = *model.mutable_graph()->add_initializer();
    tensor.set_name(claim(name));
    tensor.set_data_type(static_cast<int32_t>(type));
    tensor.mutable_dims()->Assign(shape.begin(), shape.end());
    return tensor;
  }

  std::string constant(const std::string& name, OnnxType type, const Shape& shape,
                       std::span<const std::byte> bytes) {
    onnx::TensorProto& tensor = add_tensor(name, type, shape);
    tensor.mutable_raw_data()->assign(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return tensor.name();
  }

  onnx::ModelProto model;
  std::unordered_map<std::string, int64_t> last_suffix;  // Has an entry for every taken name.
  std::vector<std::string> outputs;
  std::string scope;  // The prefix of the names of new nodes and constants.
  bool uses_ml_domain = false;
  std::optional<OnnxDataFile> data;
  int64_t data_bytes = 0;
};

OnnxWriter::OnnxWriter(const std::string& model_name, const std::vector<std::string>& output_names,
                       std::optional<OnnxDataFile> data)
    : state_(std::make_unique<State>()) {
  state_->data = std::move(data);
  state_->model.set_ir_version(onnx_ir_version);
  state_->model.set_producer_name("edl");
  state_->model.add_opset_import()->set_version(onnx_opset);
  state_->model.mutable_graph()->set_name(model_name);
  for (const std::string& name : output_names) state_->outputs.push_back(state_->claim(name));
}

OnnxWriter::~OnnxWriter() = default;

std::string OnnxWriter::input(const std::string& name, OnnxType type, const Shape& shape) {
  std::string unique_name = state_->claim(name);
  declare_value(*state_->model.mutable_graph()->add_input(), unique_name, type, shape);
  return unique_name;
}

std::string OnnxWriter::floats(const std::string& name, const Shape& shape,
                               std::span<const float> values) {
  return state_->constant(name, OnnxType::float32, shape, std::as_bytes(values));
}

// `write` supplies the tensor's bytes, piece by piece, to the callback that it is given.
std::string OnnxWriter::weights(const std::string& name, OnnxType type, const Shape& shape,
                                const std::function<void(const PutBytes&)>& write) {
  onnx::TensorProto& tensor = state_->add_tensor(name, type, shape);
  const auto bytes = static_cast<int64_t>(
      element_count(shape) * (type == OnnxType::int64 ? sizeof(int64_t) : sizeof(float)));
  const std::optional<OnnxDataFile>& data = state_->data;
  if (!data || bytes < onnx_page_bytes) {
    std::string& raw = *tensor.mutable_raw_data();
    write([&](std::span<const std::byte> piece) {
      // Reserves only once `write` has read some data, since a damaged checkpoint may state a huge
      // `shape` that it has no data for.
      raw.reserve(bytes);
      raw.append(reinterpret_cast<const char*>(piece.data()), piece.size());
    });
    return tensor.name();
  }
  const int64_t offset = round_up(state_->data_bytes, onnx_page_bytes);
  data->file->write_text(std::string(offset - state_->data_bytes, '\0'));
  write([&](std::span<const std::byte> piece) { data->file->write(piece); });
  state_->data_bytes = offset + bytes;
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  for (const auto& [key, value] :
       {std::pair{"location", data->name}, std::pair{"offset", std::to_string(offset)},
        std::pair{"length", std::to_string(bytes)}}) {
    onnx::StringStringEntryProto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  return tensor.name();
}

bool OnnxWriter::has_data_file() const { return state_->data.has_value(); }

std::string OnnxWriter::reals(std::span<const double> values, OnnxType type) {
  const std::string name = state_->scope + "/reals";
  if (type == OnnxType::float64)
    return state_->constant(name, type, {std::ssize(values)}, std::as_bytes(values));
  return floats(name, {std::ssize(values)}, std::vector<float>(values.begin(), values.end()));
}

std::string OnnxWriter::real(double value, OnnxType type) {
  if (type == OnnxType::float64)
    return state_->constant(state_->scope + "/real", type, {}, std::as_bytes(std::span(&value, 1)));
  const auto number = static_cast<float>(value);
  return floats(state_->scope + "/real", {}, {&number, 1});
}

std::string OnnxWriter::integer(int64_t value) {
  return state_->constant(state_->scope + "/integer", OnnxType::int64, {},
                          std::as_bytes(std::span(&value, 1)));
}

std::string OnnxWriter::integers(const std::vector<int64_t>& values) {
  return state_->constant(state_->scope + "/integers", OnnxType::int64, {std::ssize(values)},
                          std::as_bytes(std::span(values)));
}

std::string OnnxWriter::constant(const Tensor& tensor) {
  const bool is_integer = tensor.type == ElementType::int64;
  return state_->constant(
      state_->scope + "/constant", is_integer ? OnnxType::int64 : OnnxType::float32,
      {tensor.shape.begin(), tensor.shape.begin() + tensor.rank},
      {tensor.data, tensor.data + (tensor.count() * element_bytes(tensor.type))});
}

std::string OnnxWriter::batch_size() {
  return apply("Shape", {state_->model.graph().input(0).name()}, {{"end", int64_t{1}}});
}

void OnnxWriter::set_name_prefix(std::string scope) { state_->scope = std::move(scope); }

std::string OnnxWriter::apply(const std::string& op, const std::vector<std::string>& inputs,
                              const OnnxAttributes& attributes) {
  return apply_many(op, inputs, attributes, 1)[0];
}

std::vector<std::string> OnnxWriter::apply_many(const std::string& op,
                                                const std::vector<std::string>& inputs,
                                                const OnnxAttributes& attributes, size_t outputs) {
  onnx::NodeProto& node = *state_->model.mutable_graph()->add_node();
  node.set_op_type(op);
  if (op == "LabelEncoder") {
    node.set_domain(onnx_ml_domain);
    state_->uses_ml_domain = true;
  }
  if (op == "StringSplit") {
    state_->model.set_ir_version(onnx_text_ir_version);
    state_->model.mutable_opset_import(0)->set_version(onnx_text_opset);
  }
  node.mutable_input()->Assign(inputs.begin(), inputs.end());
  for (const auto& [name, value] : attributes) {
    node.add_attribute()->set_name(name);
    std::visit(AttributeSetter{*node.mutable_attribute()->rbegin()}, value);
  }
  for (size_t i = 0; i < outputs; ++i) node.add_output(state_->claim(state_->scope + '/' + op));
  node.set_name(node.output(0));
  return {node.output().begin(), node.output().end()};
}

std::string OnnxWriter::cast(const std::string& x, OnnxType type) {
  return apply("Cast", {x}, {{"to", static_cast<int64_t>(type)}});
}

std::string OnnxWriter::concatenate(const std::vector<std::string>& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : apply("Concat", parts, {{"axis", axis}});
}

std::string OnnxWriter::reshape(const std::string& x, Shape shape) {
  shape.insert(shape.begin(), 0);  // In `Reshape`, 0 keeps the input's size: here, the batch size.
  return apply("Reshape", {x, integers(shape)});
}

std::string OnnxWriter::slice(const std::string& x, int64_t axis, int64_t first, int64_t end) {
  return apply("Slice", {x, integers({first}), integers({end}), integers({axis})});
}

std::string OnnxWriter::sum(const std::string& x, int64_t axis, bool keep_axis) {
  return apply("ReduceSum", {x, integers({axis})}, {{"keepdims", int64_t{keep_axis ? 1 : 0}}});
}

std::string OnnxWriter::transpose(const std::string& x, const std::vector<int64_t>& order) {
  return apply("Transpose", {x}, {{"perm", order}});
}

std::string OnnxWriter::unsqueeze(const std::string& x, int64_t axis) {
  return apply("Unsqueeze", {x, integers({axis})});
}

void OnnxWriter::add_metadata(const std::string& key, const std::string& value) {
  onnx::StringStringEntryProto& entry = *state_->model.add_metadata_props();
  entry.set_key(key);
  entry.set_value(value);
}

void OnnxWriter::output(const std::string& x, const Shape& shape, OnnxType type) {
  onnx::GraphProto& graph = *state_->model.mutable_graph();
  const std::string& name = state_->outputs.at(graph.output_size());
  apply("Identity", {x});
  graph.mutable_node()->rbegin()->set_output(0, name);
  declare_value(*graph.add_output(), name, type, shape);
}

// Returns the size of the model and its data file, or nothing if the model exceeds protobuf's 2 GB.
std::optional<int64_t> OnnxWriter::finish(OutputFile& file) {
  onnx::ModelProto& model = state_->model;
  drop_unused(*model.mutable_graph());
  if (state_->uses_ml_domain) {
    onnx::OperatorSetIdProto& set = *model.add_opset_import();
    set.set_domain(onnx_ml_domain);
    set.set_version(onnx_ml_opset);
  }
  const auto bytes = static_cast<int64_t>(model.ByteSizeLong());
  if (bytes >= INT_MAX) return std::nullopt;
  OutputFileStream stream(file);
  google::protobuf::io::CopyingOutputStreamAdaptor buffered(&stream, onnx_buffer_bytes);
  const bool is_written = model.SerializeToZeroCopyStream(&buffered) && buffered.Flush();
  if (stream.failure) std::rethrow_exception(stream.failure);
  EDL_ASSERT(is_written);
  return bytes + state_->data_bytes;
}

}  // namespace edl
