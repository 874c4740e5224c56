// By default PyTorch's ONNX exporters (dynamo and the older TorchScript) simplify a model for
// inference. The exported file then predicts the same, but would train differently. This code finds
// the traces of such an export, and adds a warning or error to `File::export_problems` for each.
// A `File` is the parsed ONNX file, and its `body` the graph. Its `tensors` are all stored tensors,
// and `weights` and `weight_specs` the trainable ones. `export_hint` says how to export properly.
// A weight is anonymous, or nameless, if the exporter made up its name, as in `onnx::Conv_12`.
#include <algorithm>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/onnx_import/torch_notes.h"
#include "core/onnx_import/weights.h"

namespace edl::onnx_import {
namespace {

/// The names of the affected weights, by kind of fault.
struct Faults {
  std::set<std::string> folded;     // A BatchNorm was folded into them.
  std::set<std::string> tied;       // Made one weight because their values were equal.
  std::set<std::string> lost;       // Dropped, copied or merged.
  std::set<std::string> untracked;  // InstanceNorm's running statistics, which were dropped.
};

/// `names` are parameters that `call`, the PyTorch call behind `node`, read but that the file
/// lacks. Records them, with the node's weights, under the fault that explains their absence.
void blame_missing(const File& file, const Node& node, const TorchCall& call,
                   std::set<std::string> names, Faults& faults) {
  const bool is_affine = node.op == "Gemm" || node.op.starts_with("Conv");
  const bool is_folded = is_affine && call.function.find("batch_norm") != std::string::npos;
  if (names.empty() && !is_folded) return;
  const size_t missing = names.size();
  for (const std::string& input : node.inputs) {
    if (file.weight_specs.contains(input)) names.insert(input);
  }
  // If weights were tied, the node reads another weight in place of each missing one.
  std::set<std::string>& unfolded =
      !is_affine && names.size() >= 2 * missing ? faults.tied : faults.lost;
  (is_folded ? faults.folded : unfolded).merge(names);
}

/// The dynamo exporter records which parameters each node read before the model was simplified.
/// Records a fault for those that the file lacks, and returns all parameters that some node read.
std::set<std::string> compare_with_calls(const File& file, Faults& faults) {
  // Maps each parameter's name in the calls to its name in the `state_dict`.
  const std::map<std::string, std::string> parameters = torch_parameters(file);
  std::set<std::string> read_by_nodes;
  each_node(file.body, [&](const Node& node) {
    const TorchCall call = torch_call_of(node);
    std::set<std::string> names;
    for (const std::string& argument : call.arguments) {
      if (!parameters.contains(argument)) continue;
      const std::string& name = parameters.at(argument);
      if (!file.tensors.contains(name)) names.insert(name);
      // A parameter that modules share has a name in each, but is stored under only one. So its
      // name in this node's module counts as read too.
      read_by_nodes.insert({name, node.module + '.' + name.substr(name.rfind('.') + 1)});
    }
    // Argument 3 is `running_mean`, and the exporter's names for buffers start with `b_`.
    if (call.function == "instance_norm" && call.argument(3).starts_with("b_")) {
      faults.untracked.insert(node.module + ".running_mean");
    }
    blame_missing(file, node, call, names, faults);
  });
  return read_by_nodes;
}

/// Compares the file's tensors with the parameters that the dynamo exporter listed (the signature).
/// An unsimplified export lacks only parameters that the model never reads, and keeps its constants
/// as nodes. A simplified export has its constants as tensors.
void compare_with_signature(File& file, Faults& faults) {
  const std::set<std::string> read_by_nodes = compare_with_calls(file, faults);
  std::vector<std::string> missing;
  for (const auto& [argument, name] : torch_parameters(file)) {
    if (!file.tensors.contains(name) && !read_by_nodes.contains(name)) missing.push_back(name);
  }
  const auto is_outside_state_dict = [&](const auto& entry) {
    return !file.state_dict_names.contains(entry.first) &&
           file.torch_signature.find("target='" + entry.first + "'") == std::string::npos;
  };
  if (missing.empty()) return;
  if (std::ranges::any_of(file.tensors, is_outside_state_dict)) {
    faults.lost.insert(missing.begin(), missing.end());
  } else if (std::ranges::count(file.body.nodes, "Constant", &Node::op) == 0) {
    file.export_problems.push_back(
        {/*is_error=*/false,
         fmt::format("lacks {}, which the model never reads or the export simplified away",
                     listed(missing)),
         export_hint, missing});
  }
}

/// Simplifying drops each `detach()`, but the recorded PyTorch calls that read its result still
/// name it among their arguments.
void find_lost_detach(File& file) {
  bool is_read = false;
  for (const Node& node : file.body.nodes) {
    const TorchCall call = torch_call_of(node);
    if (call.function == "detach") return;
    if (node.op == "Constant" || node.op == "Shape") continue;
    is_read |= std::ranges::any_of(call.arguments, [](const std::string& argument) {
      return argument == "detach" || argument.starts_with("detach_");
    });
  }
  if (!is_read) return;
  file.export_problems.push_back({/*is_error=*/true,
                                  "would not train as in PyTorch: the export dropped `detach()`",
                                  export_hint, mapped(file.weights, &OnnxWeight::name)});
}

/// Under `torch.no_grad()` the dynamo exporter forgets which module a call belongs to.
void find_no_grad(File& file) {
  std::vector<std::string> weights;
  for (const auto& [name, uses] : uses_in(file.body)) {
    // MultiheadAttention always uses its `out_proj`'s weight without calling that module.
    if (!file.weight_specs.contains(name) || !name.ends_with(".weight") ||
        name.ends_with("out_proj.weight")) {
      continue;
    }
    const auto is_outside_its_module = [&weight = name](const Use& use) {
      const std::string function = torch_call_of(*use.node).function;
      const std::string& module = use.node->module;
      return (function == "linear" || function == "embedding" || function.starts_with("conv")) &&
             weight != module + ".weight" && (module.empty() || weight.starts_with(module + '.'));
    };
    if (std::ranges::all_of(uses, is_outside_its_module)) weights.push_back(name);
  }
  if (weights.empty()) return;
  file.export_problems.push_back(
      {/*is_error=*/false,
       fmt::format("seems to use {} under torch.no_grad(), which the export loses",
                   listed(weights)),
       "list what should not train in `model.freeze`", weights});
}

/// The TorchScript exporter names repeated calls of one module `a`, `a_1` and so on. Returns
/// whether the module path `again` is `first` with or without such suffixes.
bool are_one_module(const std::string& first, const std::string& again) {
  size_t at = 0;
  for (const char letter : first) {
    if (at < again.size() && again[at] == '_' && letter == '.')
      at = again.find_first_not_of("0123456789", at + 1);
    if (at >= again.size() || again[at] != letter) return false;
    ++at;
  }
  return at == again.size() ||
         (again[at] == '_' && again.find_first_not_of("0123456789", at + 1) == std::string::npos);
}

/// The TorchScript exporter replaces a weight by an Identity of another that has equal values, and
/// so ties them. Weights that the model really shares leave no such node, except for a copy with a
/// generated name in each repeated call of one module.
void find_identities(const File& file, const Uses& uses, Faults& faults) {
  for (const Node& node : file.body.nodes) {
    if (node.op != "Identity" || !file.weight_specs.contains(node.input(0))) continue;
    const std::string& copy = node.outputs[0];
    // A leading `/` marks a value that the model computes.
    if (copy.starts_with('/') || !uses.contains(copy)) continue;
    const std::string& module = uses.at(copy)[0].node->module;
    const auto is_same_module = [&](const Use& use) {
      return use.node != &node && !use.node->module.empty() &&
             are_one_module(use.node->module, module);
    };
    if (is_anonymous(copy) ? std::ranges::any_of(uses.at(node.inputs[0]), is_same_module)
                           : copy.find('.') == std::string::npos) {
      continue;
    }
    faults.tied.insert({node.inputs[0], copy});
  }
}

bool is_transpose_of(const StoredTensor& a, const StoredTensor& b) {
  if (a.shape.size() != 2 || b.shape != Shape{a.shape[1], a.shape[0]}) return false;
  const Floats first = a.elements->as<float>();
  const Floats second = b.elements->as<float>();
  for (int64_t i = 0; i < std::ssize(first); ++i) {
    if (first[i] != second[(i % a.shape[1] * a.shape[0]) + (i / a.shape[1])]) return false;
  }
  return true;
}

/// Finds faults from the weights' names and values, in a file without the dynamo signature.
void find_traces_in_names(const File& file, const Uses& uses, Faults& faults) {
  std::vector<std::string> embeddings;
  for (const OnnxWeight& weight : file.weights) {
    if (weight.is_embedding && embeddings.size() < 64) embeddings.push_back(weight.name);
  }
  for (const OnnxWeight& weight : file.weights) {
    const std::vector<Use>& readers = uses.at(weight.name);
    const StoredTensor& tensor = file.tensors.at(weight.name);
    const bool is_nameless = file.producer == "pytorch" && is_anonymous(weight.name);
    // Folding a BatchNorm leaves a convolution's weight nameless, or adds a `weight_bias`.
    if ((is_nameless && readers[0].node->op.starts_with("Conv")) ||
        weight.name.ends_with(".weight_bias")) {
      faults.folded.insert(weight.name);
    }
    // An output layer that shared an embedding's weight is left with a nameless, transposed copy.
    for (const std::string& embedding : embeddings) {
      if (is_nameless && embedding != weight.name &&
          is_transpose_of(tensor, file.tensors.at(embedding))) {
        faults.lost.insert({embedding, weight.name});
      }
    }
    // If nodes do not name their modules, an untrained scale (all ones) that several normalization
    // layers read is assumed to have been tied by the export.
    const auto is_scale = [](const Use& use) {
      return use.node->op.ends_with("Normalization") && use.position == 1 &&
             use.node->module.empty();
    };
    const Floats values = tensor.elements->as<float>();
    if (std::ranges::count_if(readers, is_scale) > 1 &&
        std::ranges::count(values, 1.0F) == std::ssize(values)) {
      faults.tied.insert(weight.name);
    }
  }
}

/// PyTorch initialises an embedding's row `padding_idx` to zeros, and nothing else marks that row
/// in a TorchScript export.
void guess_padding_rows(File& file) {
  std::map<std::string, int64_t> padding;
  for (const OnnxWeight& weight : file.weights) {
    const StoredTensor& tensor = file.tensors.at(weight.name);
    if (weight.shape.size() != 2) continue;
    std::vector<int64_t> zero_rows;
    for (int64_t row = 0; row < weight.shape[0]; ++row) {
      const Floats values =
          tensor.elements->as<float>().subspan(row * weight.shape[1], weight.shape[1]);
      if (std::ranges::all_of(values, [](float x) { return x == 0; })) zero_rows.push_back(row);
    }
    if (zero_rows.size() == 1 && weight.shape[0] > 1) padding[weight.name] = zero_rows[0];
  }
  for (Node& node : file.body.nodes) {
    const auto row = padding.find(node.input(0));
    if (node.op != "Gather" || node.integer("axis", 0) != 0 || row == padding.end()) continue;
    node.attributes[padding_attribute].integers = {row->second};
  }
}

void report(File& file, const std::set<std::string>& names, const std::string& problem,
            const char* hint = export_hint) {
  if (names.empty()) return;
  const std::vector<std::string> list(names.begin(), names.end());
  file.export_problems.push_back(
      {/*is_error=*/true,
       fmt::format("would not train as in PyTorch: the export {} ({})", problem, listed(list)),
       hint, list});
}

}  // namespace

void find_export_faults(File& file) {
  Faults faults;
  if (file.torch_signature.empty()) {
    const Uses uses = uses_in(file.body);
    if (file.producer == "pytorch") find_identities(file, uses, faults);
    find_traces_in_names(file, uses, faults);
    guess_padding_rows(file);
  } else {
    compare_with_signature(file, faults);
    find_lost_detach(file);
    find_no_grad(file);
  }
  report(file, faults.folded, "folded BatchNorm into the layers before it");
  report(file, faults.tied, "tied weights whose values were equal");
  report(file, faults.lost, "dropped, copied or merged weights");
  report(file, faults.untracked, "dropped the running statistics of InstanceNorm",
         "give it track_running_stats=False");

  const auto is_nameless = [](const OnnxWeight& weight) { return is_anonymous(weight.name); };
  std::vector<std::string> nameless;
  for (const OnnxWeight& weight : file.weights) {
    if (file.producer == "pytorch" && is_nameless(weight)) nameless.push_back(weight.name);
  }
  if (nameless.empty()) return;
  file.export_problems.push_back(
      {/*is_error=*/false,
       fmt::format(
           "was exported for inference: it may lack dropout, and {} would not load back into "
           "the PyTorch module ({})",
           counted(std::ssize(nameless), "nameless weight"), listed(std::span(nameless).first(1))),
       export_hint, nameless});
}

}  // namespace edl::onnx_import
