// Reads and checks an ONNX model, decoded as a `File`. `weight_specs` lists the tensors that are
// its weights. A checkpoint stores an imported model without them, which `lacks_weight_values`
// marks.
#include "core/onnx_import/onnx_model.h"

#include <algorithm>
#include <climits>
#include <filesystem>

#include <fmt/core.h>

#include "core/base/file_system.h"
#include "core/base/text.h"
#include "core/onnx_import/call.h"
#include "core/onnx_import/torch_notes.h"
#include "core/onnx_import/weights.h"

namespace edl {
namespace {

using onnx_import::File;
using onnx_import::Refusal;

Diagnostic about_file(const std::string& name, const std::string& message,
                      const std::string& hint) {
  return {.code = "invalid_model",
          .message = fmt::format("`{}` {}", printable(name), message),
          .hint = hint,
          .key = "model.def"};
}

/// Runs `action`, and rethrows its complaints about the model as UserErrors that name the file.
template <typename Action>
auto naming_file(const std::string& name, const Action& action) {
  try {
    return action();
  } catch (const Refusal& refusal) {
    throw UserError(about_file(name, refusal.what(), refusal.hint));
  } catch (const OperandError& error) {
    throw UserError(about_file(name, error.what(), ""));
  }
}

void check_operators(const File& file) {
  std::map<std::string, std::vector<std::string>> missing;
  each_node(file.body, [&](const onnx_import::Node& node) {
    if (!onnx_import::operator_table().contains(node.op)) missing[node.op].push_back(node.name);
  });
  if (missing.empty()) return;
  std::string list;
  for (const auto& [op, nodes] : missing) {
    list += fmt::format("\n  {}, in {}: {}", printable(op, 100), counted(std::ssize(nodes), "node"),
                        listed(nodes));
  }
  throw Refusal(
      fmt::format("has {}:{}", counted(std::ssize(missing), "unsupported operator"), list),
      "write those parts of the model with other operations, and export it again");
}

/// `folder` is where to look for weights that the model keeps in a second file.
std::shared_ptr<const File> checked_file(std::string_view bytes, const std::string& name,
                                         const std::optional<std::string>& folder) {
  File file = onnx_import::decode_file(bytes, folder);
  file.name = name;
  check_topological_order(file);
  if (!file.lacks_weight_values) {
    apply_torch_notes(file);  // Uses PyTorch's export metadata, and may add or replace nodes.
    check_topological_order(file);
  }
  prune(file);  // Drops what the outputs do not need.
  check_operators(file);
  find_weights(file);
  // Records signs that the export to ONNX changed how weights train, such as a folded BatchNorm.
  if (!file.lacks_weight_values) find_export_faults(file);
  return std::make_shared<const File>(std::move(file));
}

}  // namespace

OnnxModel OnnxModel::read(const std::string& path) {
  OnnxModel model;
  model.file_ = naming_file(path, [&] {
    std::error_code error;
    const uintmax_t bytes = std::filesystem::file_size(path, error);
    if (error) throw Refusal("is missing, or is not a file");
    if (bytes > INT_MAX) {
      throw Refusal("is too large: an ONNX file holds at most 2 GB",
                    "export with external_data=True, which puts the weights in a second file");
    }
    return checked_file(make_disk_file_system()->read_text(path), path,
                        std::filesystem::absolute(path).parent_path());
  });
  return model;
}

OnnxModel OnnxModel::parse(std::string_view bytes, const std::string& name) {
  OnnxModel model;
  model.file_ = naming_file(name, [&] { return checked_file(bytes, name, std::nullopt); });
  return model;
}

std::string OnnxModel::serialize() const { return encode_file(*file_); }

const std::vector<OnnxPort>& OnnxModel::inputs() const { return file_->inputs; }
const std::vector<OnnxPort>& OnnxModel::outputs() const { return file_->outputs; }
const std::vector<OnnxWeight>& OnnxModel::weights() const { return file_->weights; }

std::optional<std::vector<float>> OnnxModel::values(const std::string& weight) const {
  if (!file_->weight_specs.contains(weight) || file_->lacks_weight_values) return {};
  const Floats elements = file_->tensors.at(weight).elements->as<float>();
  return std::vector(elements.begin(), elements.end());
}

// Buffers in PyTorch's sense: the tensors of the `state_dict` that are not weights.
std::vector<OnnxBuffer> OnnxModel::buffers() const {
  constexpr std::array dtypes{"F32", "I64", "BOOL"};  // In the order of `ElementType`.
  std::vector<OnnxBuffer> buffers;
  for (const auto& [name, tensor] : file_->tensors) {
    if (!file_->state_dict_names.contains(name) || file_->weight_specs.contains(name)) continue;
    buffers.push_back(
        {name, dtypes.at(static_cast<size_t>(tensor.type)), tensor.shape, tensor.bytes()});
  }
  return buffers;
}

std::vector<std::string> OnnxModel::omitted_state_dict_names() const {
  std::vector<std::string> names;
  for (const std::string& name : file_->state_dict_names) {
    if (!file_->tensors.contains(name)) names.push_back(name);
  }
  return names;
}

Vars OnnxModel::build(GraphEditor& editor, const OnnxBuildOptions& options) const {
  return naming_file(file_->name, [&] { return build_file(*file_, editor, options); });
}

Problems OnnxModel::training_problems(const std::vector<std::string>& freeze) const {
  const auto is_frozen = [&](const std::string& name) {
    return std::ranges::any_of(freeze, [&](const auto& glob) { return matches_glob(glob, name); });
  };
  Problems problems;
  // Each is a sign that the export changed how the weights `problem.names` would train.
  for (const onnx_import::ExportProblem& problem : file_->export_problems) {
    if (std::ranges::all_of(problem.names, is_frozen)) continue;
    (problem.is_error ? problems.errors : problems.warnings)
        .push_back(about_file(file_->name, problem.message, problem.hint));
  }
  return problems;
}

std::vector<std::string> onnx_operators() {
  std::vector<std::string> names;
  for (const auto& [name, row] : onnx_import::operator_table()) {
    if (!name.starts_with("edl.")) names.emplace_back(name);  // `edl.` operators are internal.
  }
  return names;
}

}  // namespace edl
