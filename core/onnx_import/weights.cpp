// Finds which tensors of an ONNX file are weights, and how to initialise and lay out each. A `Use`
// is one node's reading of a tensor, and `use.is(op, n)` tests for input n of that operator. A
// buffer is, as in PyTorch, a tensor that is not trained.
#include "core/onnx_import/weights.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/onnx_import/torch_notes.h"

namespace edl::onnx_import {
namespace {

using UseList = std::vector<Use>;

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool is_recurrent(const Node& node) { return is_among(node.op, {"RNN", "GRU", "LSTM"}); }
bool is_affine(const Node& node) { return is_among(node.op, {"Conv", "ConvTranspose", "Gemm"}); }
bool reads_rows(const Use& use) { return use.is("Gather", 0) && use.node->integer("axis", 0) == 0; }

/// Whether a tensor is only used as the running mean or variance of batch normalisation.
bool is_statistic(const UseList& uses) {
  return std::ranges::all_of(uses, [](const Use& use) {
    return use.is("BatchNormalization", 3) || use.is("BatchNormalization", 4);
  });
}

/// Whether the node's input only configures the operator, as Clip's bounds do, or gets no gradient.
/// Inputs 5 and 6 of a recurrent node are its initial states.
bool is_setting(const Use& use) {
  const std::string& op = use.node->op;
  return is_among(op, {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Range",
                       "OneHot"}) ||
         (use.position > 0 && is_among(op, {"Resize", "Clip", "Pad", "Pow", "Dropout"})) ||
         (is_recurrent(*use.node) && (use.position == 5 || use.position == 6));
}

bool has_weight_name(const std::string& name) {
  const std::string last = lowercase(name.substr(name.rfind('.') + 1));
  return last.find("weight") != std::string::npos || last.find("bias") != std::string::npos;
}

/// Masks and sinusoidal encodings begin with a row of zeros and ones, or hold huge numbers.
bool looks_like_buffer(const std::string& name, const StoredTensor& tensor) {
  const Floats values = tensor.elements->as<float>();
  if (std::ranges::any_of(values, [](float x) { return std::abs(x) >= 1e4F; })) return true;
  const std::string last = lowercase(name.substr(name.rfind('.') + 1));
  if (is_among(last, {"mean", "std", "var", "mask", "inv_freq"}) || last.ends_with("_mean") ||
      last.ends_with("_std") || last.ends_with("_var") || last.ends_with("_mask")) {
    return true;
  }
  if (tensor.shape.size() < 2 || last.find("weight") != std::string::npos) return false;
  const Floats row = values.first(tensor.shape.back());
  return std::ranges::all_of(row, [](float x) { return x == 0 || x == 1; }) &&
         std::ranges::count(row, 0.0F) > 0 && std::ranges::count(row, 1.0F) > 0;
}

/// Only PyTorch's dynamo exporter says which tensors are parameters. For other files we guess.
class WeightFinder {
 public:
  explicit WeightFinder(File& file) : file_(file), uses_(uses_in(file.body)) {
    for (const auto& [argument, name] : torch_parameters(file)) parameters_.insert(name);
  }

  void find() {
    each_node(file_.body, [&](const Node& node) {
      for (const std::string& name : node.inputs) consider(name);
    });
    for (const auto& [name, tensor] : file_.tensors) {
      if (!tensor.elements) consider(name);
    }
    if (!guessed_weights_.empty()) {
      file_.export_problems.push_back(
          {/*is_error=*/false,
           "does not tell parameters from buffers, and trains " + listed(guessed_weights_),
           "put buffers in `model.freeze`, or " + std::string(export_hint), guessed_weights_});
    }
    if (!guessed_buffers_.empty()) {
      file_.export_problems.push_back(
          {/*is_error=*/false,
           "does not tell parameters from buffers, and does not train " + listed(guessed_buffers_),
           export_hint, guessed_buffers_});
    }
  }

 private:
  void consider(const std::string& name) {
    const auto found = file_.tensors.find(name);
    if (found == file_.tensors.end() || !seen_.insert(name).second) return;
    const StoredTensor& tensor = found->second;
    const UseList& uses = uses_[name];
    // If edl saved the model without weight values, the weights are the tensors that lack values.
    if (file_.lacks_weight_values ? tensor.elements.has_value() : !is_weight(name, tensor, uses))
      return;
    file_.weight_specs[name] =
        uses.empty() ? TensorSpec{name, tensor.shape} : spec_of(name, tensor.shape, uses);
    const bool is_embedding =
        tensor.shape.size() == 2 && !uses.empty() && std::ranges::all_of(uses, reads_rows);
    file_.weights.push_back({name, tensor.shape, is_embedding});
  }

  bool is_weight(const std::string& name, const StoredTensor& tensor, const UseList& uses) {
    if (tensor.type != ElementType::float32 || tensor.elements->empty() || uses.empty())
      return false;
    if (is_statistic(uses)) return true;
    // `torch_signature` is the dynamo exporter's list of the parameters and buffers.
    const bool file_lists_parameters = !file_.torch_signature.empty();
    if (file_lists_parameters) return parameters_.contains(name);
    if (std::ranges::all_of(uses, is_setting)) {
      if (file_.state_dict_names.contains(name) && uses[0].is("Pow", 1))
        guessed_buffers_.push_back(name);
      return false;
    }
    const Node& reader = *uses[0].node;
    if (is_affine(reader) || is_recurrent(reader) || reader.op.ends_with("Normalization"))
      return true;
    const bool in_state_dict = file_.state_dict_names.contains(name);
    if (looks_like_buffer(name, tensor)) {
      guessed_buffers_.push_back(name);
      return false;
    }
    if (has_weight_name(name)) return true;
    if (!in_state_dict && tensor.shape.empty()) return false;
    if (in_state_dict || !is_among(reader.op, {"MatMul", "Gather", "PRelu"}))
      guessed_weights_.push_back(name);
    return true;
  }

  /// The number of inputs that each output sums over, in the layer of this weight or bias.
  [[nodiscard]] std::optional<int64_t> fan_in(const std::string& name, const Shape& shape,
                                              const Use& use) const {
    const auto shape_of = [&](const std::string& other) {
      const auto found = file_.tensors.find(other);
      return found == file_.tensors.end() ? Shape() : found->second.shape;
    };
    const auto shape_of_renamed = [&](const std::string& part, const std::string& by) {
      const size_t at = name.rfind(part);
      return at == std::string::npos ? Shape()
                                     : shape_of(std::string(name).replace(at, part.size(), by));
    };
    for (const char* part : {"weight_ih", "weight_hh", "bias_ih", "bias_hh"}) {
      const Shape recurrent = shape_of_renamed(part, "weight_hh");
      if (recurrent.size() == 2) return recurrent[1];
    }
    const Node& node = *use.node;
    if (is_recurrent(node)) return node.integer("hidden_size", 1);
    const Shape matrix =
        is_affine(node) ? shape_of(node.input(1)) : shape_of_renamed("bias", "weight");
    const Shape& weight = matrix.empty() ? shape : matrix;
    if (weight.size() < 2 || weight[0] == 0) return {};
    if (use.is("MatMul", 1) || (node.op == "Gemm" && node.integer("transB", 0) == 0))
      return weight[0];
    if (!is_affine(node) && !has_weight_name(name)) return {};
    return element_count(weight) / weight[0];
  }

  /// PyTorch's default initialiser for this tensor. `{.scale = x}` fills it with the constant x.
  [[nodiscard]] Initializer initializer_of(const std::string& name, const Shape& shape,
                                           const Use& use) const {
    if (use.node->op.ends_with("Normalization") && use.position > 0) {
      // Input 1 is the scale and input 4 the running variance.
      return {.scale = use.position == 1 || use.position == 4 ? 1.0F : 0.0F};
    }
    if (reads_rows(use)) return {Initializer::Kind::normal, 1};
    if (const std::optional<int64_t> inputs = fan_in(name, shape, use)) {
      return {Initializer::Kind::uniform,
              1 / std::sqrt(static_cast<float>(std::max<int64_t>(*inputs, 1)))};
    }
    if (shape.size() > 1) return {Initializer::Kind::normal, 0.02F};
    if (use.node->op == "PRelu" || use.node->module_type == "PReLU") return {.scale = 0.25F};
    return {.scale = use.node->op == "Add" || name.ends_with("bias") ? 0.0F : 1.0F};
  }

  [[nodiscard]] TensorSpec spec_of(const std::string& name, const Shape& shape,
                                   const UseList& uses) const {
    const Use& use = uses[0];
    TensorSpec spec{.name = name, .shape = shape, .initializer = initializer_of(name, shape, use)};
    if (is_statistic(uses)) {
      // ONNX's momentum is the share of the running statistic that stays, and `spec.momentum` is
      // the share that a minibatch replaces.
      const double stays = std::clamp(use.node->real("momentum", 0.9F), 0.0F, 1.0F);
      spec.momentum = static_cast<float>(std::round((1 - stays) * 1e6) / 1e6);
      return spec;
    }
    const bool is_transposed =
        use.is("Transpose", 0) || (use.is("Gemm", 1) && use.node->integer("transB", 0) != 0);
    if (shape.size() >= 2 &&
        (use.is("Conv", 1) || use.is("ConvTranspose", 1) || (is_transposed && shape.size() == 2))) {
      // In memory, a tensor stored as [a, b, window...] is laid out as [window..., b, a].
      spec.stored_axes = shape;
      for (int axis = 2; axis < std::ssize(shape); ++axis) spec.memory_order.push_back(axis);
      spec.memory_order.insert(spec.memory_order.end(), {1, 0});
    }
    return spec;
  }

  File& file_;
  Uses uses_;
  std::set<std::string> parameters_;
  std::set<std::string> seen_;
  std::vector<std::string> guessed_weights_;
  std::vector<std::string> guessed_buffers_;
};

}  // namespace

// Whether PyTorch's exporter made the name up, so that it is not a name from the module.
bool is_anonymous(const std::string& name) {
  return name.starts_with("onnx::") || name.starts_with('/') || name.starts_with("val_") ||
         name.find_first_not_of("0123456789") == std::string::npos;
}

void find_weights(File& file) { WeightFinder(file).find(); }

}  // namespace edl::onnx_import
