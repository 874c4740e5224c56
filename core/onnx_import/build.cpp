// Adds an ONNX file's nodes to a graph in order, with a layer per call of a PyTorch module. A `Var`
// is a tensor of the graph, a `Body` is a list of nodes (the file's, or a branch of an If), and a
// `Refusal` is thrown for a file that cannot be imported.
#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/graph/graph_editor.h"
#include "core/onnx_import/call.h"

namespace edl::onnx_import {
namespace {

/// A tensor with more elements than this is taken for data, and not for a shape.
constexpr int64_t max_shape_elements = 64;

bool could_be_shape(Var x) {
  return x && std::ranges::all_of(x.dims(), &Size::is_fixed) &&
         element_count(x.dims()).count <= max_shape_elements;
}

bool have_same_elements(Var a, Var b) {
  const Tensor first = *a.constant_value();
  const int64_t bytes = first.count() * element_bytes(first.type);
  return std::equal(first.data, first.data + bytes, b.constant_value()->data);
}

/// Checks `given` against the file's input `port`. An unset entry of `port.dims` allows any length.
void check_input(const OnnxPort& port, Var given) {
  bool fits = given.type() == port.type && given.dims().size() == port.dims.size();
  for (size_t axis = 0; fits && axis < port.dims.size(); ++axis) {
    if (!port.dims[axis]) continue;
    if (!given.dims()[axis].is_fixed()) {
      throw Refusal(
          fmt::format("was exported for exactly {} at a time in its input {}, but the batch "
                      "size must be free",
                      counted(*port.dims[axis], "record"), backticked(port.name)),
          export_hint);
    }
    fits = given.dims()[axis] == *port.dims[axis];
  }
  if (fits) return;
  throw Refusal(fmt::format("cannot take {} as its input {}, which has another shape or type",
                            dims_text(given.dims()), backticked(port.name)));
}

/// The embedding weights that match `globs`. They become tables on the parameter servers.
std::set<std::string> chosen_tables(const File& file, const std::vector<std::string>& globs) {
  std::vector<std::string> embeddings;
  for (const OnnxWeight& weight : file.weights) {
    if (weight.is_embedding) embeddings.push_back(weight.name);
  }
  std::set<std::string> tables;
  for (const std::string& glob : globs) {
    bool matches = false;
    for (const std::string& name : embeddings) {
      if (!matches_glob(glob, name) && !matches_glob(glob + ".weight", name)) continue;
      tables.insert(name);
      matches = true;
    }
    if (matches) continue;
    throw UserError(
        Diagnostic{.code = "invalid_model",
                   .message = fmt::format("{} in `model.tables` matches no embedding of {}",
                                          backticked(glob), backticked(file.name)),
                   .hint = embeddings.empty() ? "the model has no weight that is read by rows alone"
                                              : suggestion(glob, embeddings),
                   .key = "model.tables"});
  }
  return tables;
}

class Builder {
 public:
  Builder(const File& file, GraphEditor& editor, const OnnxBuildOptions& options)
      : context_{file, editor, [this](const Body& body) { return add_body(body); },
                 chosen_tables(file, options.server_tables)} {
    EDL_ASSERT(options.inputs.size() == file.inputs.size());
    for (size_t index = 0; index < file.inputs.size(); ++index) {
      check_input(file.inputs[index], options.inputs[index]);
      values_[file.inputs[index].name] = options.inputs[index];
    }
    for (const GraphLayer& layer : editor.graph().layers) layers_per_name_[layer.name] = 1;
  }

  Vars build() {
    const std::vector<Node>& nodes = context_.file.body.nodes;
    for (size_t first = 0; first < nodes.size();) {
      size_t end = first + 1;
      while (end < nodes.size() && !starts_layer(nodes[first], nodes[end])) ++end;
      add_layer(std::span(nodes).subspan(first, end - first));
      first = end;
    }
    return values_of(context_.file.body.outputs);
  }

 private:
  [[nodiscard]] bool reads_weight(const Node& node) const {
    const auto is_weight = [&](const std::string& name) {
      return context_.file.weight_specs.contains(name);
    };
    return std::ranges::any_of(node.inputs, is_weight);
  }

  /// Whether `node` starts a new layer after the layer that begins with `first`. A node that a
  /// parent module runs between its child modules joins the layer before, unless it reads a weight.
  [[nodiscard]] bool starts_layer(const Node& first, const Node& node) const {
    if (node.module.empty()) return reads_weight(node);
    if (node.module == first.module || node.op == "Constant") return false;
    return reads_weight(node) || !first.module.starts_with(node.module + '.');
  }

  /// Describes the layer of `nodes`. It is named for the PyTorch module, or else the operator, of
  /// the first node that computes with a weight, or of the first node if none does.
  [[nodiscard]] GraphLayer layer_for(std::span<const Node> nodes) const {
    const auto weighted = std::ranges::find_if(nodes, [&](const Node& node) {
      return reads_weight(node) && node.op != "Shape" && node.op != "Transpose";
    });
    const Node& main = weighted == nodes.end() ? nodes.front() : *weighted;
    GraphLayer layer{.name = printable(main.module.empty() ? lowercase(main.op) : main.module, 200),
                     .type = printable(main.module_type.empty() ? main.op : main.module_type, 200)};
    const Program& program = context_.editor.program();
    std::set<int> input_layers;
    for (const Node& node : nodes) {
      for (const std::string& name : node.inputs) {
        const auto found = values_.find(name);
        if (found == values_.end() || !is_per_record(found->second)) continue;
        input_layers.insert(program.nodes()[program.value(found->second.id).node].layer);
      }
    }
    const auto new_index = static_cast<int>(context_.editor.graph().layers.size());
    layer.inputs.assign(input_layers.begin(), input_layers.lower_bound(new_index));
    return layer;
  }

  /// Whether the size of `x` depends on the batch size, unlike that of a weight or a shape.
  static bool is_per_record(Var x) { return x && !std::ranges::all_of(x.dims(), &Size::is_fixed); }

  void add_layer(std::span<const Node> nodes) {
    GraphLayer layer = layer_for(nodes);
    const int namesakes = ++layers_per_name_[layer.name];
    if (namesakes > 1) layer.name += fmt::format("#{}", namesakes);
    context_.editor.begin_layer(std::move(layer));
    Var output;
    for (const Node& node : nodes) {
      const Vars results = add_node(node);
      const auto data = std::ranges::find_if(results, is_per_record);
      if (data != results.end()) output = *data;
    }
    context_.editor.end_layer(output);
  }

  Vars add_body(const Body& body) {
    require(body.inputs.empty(), "has a branch with inputs");
    for (const Node& node : body.nodes) add_node(node);
    return values_of(body.outputs);
  }

  Vars add_node(const Node& node) {
    try {
      const Operator& op = operator_table().at(node.op);
      const Call call{context_, node, values_of(node.inputs)};
      Vars results = op.add(call);
      results.resize(node.outputs.size());
      probe(op, call, results);
      // A node that turns random numbers into a mask is a form of dropout. Outside training, its
      // result is replaced by the mask's expected value. Other nodes are left as they are.
      if (results[0]) make_dropout_training_only(call, results[0]);
      for (size_t index = 0; index < results.size(); ++index) {
        if (!call.wants_output(index)) continue;
        require(static_cast<bool>(results[index]), fmt::format("cannot give its output {}", index));
        values_[node.outputs[index]] = results[index];
      }
      return results;
    } catch (const OperandError& error) {
      const std::string_view problem = error.what();
      const bool is_about_records = problem.find("records") != std::string::npos;
      std::string hint;
      if (is_about_records && node.op == "Reshape") {
        hint = fmt::format("if the example's size is baked in, {}", export_hint);
      } else if (is_about_records && node.op == "TopK") {
        hint =
            "in place of pack_padded_sequence, run the recurrent layer on the padded batch and "
            "take out[torch.arange(batch), lengths - 1]";
      }
      throw Refusal(fmt::format("cannot be imported: its {} node {} {}", printable(node.op),
                                backticked(node.name), problem),
                    hint);
    }
  }

  /// Constant-folds shape arithmetic that reads the batch size, by repeating the node for three
  /// fixed batch sizes. The three values that a result takes are called its probes.
  void probe(const Operator& op, const Call& call, Vars& results) {
    const auto is_probed = [&](Var x) { return context_.probes.contains(x.id); };
    if (call.node.op == "If" || std::ranges::none_of(call.inputs, is_probed) ||
        std::ranges::none_of(results, could_be_shape)) {
      return;
    }
    std::vector<Probes> found(results.size());
    for (size_t at = 0; at < probe_batch_sizes.size(); ++at) {
      Call probing = call;
      for (Var& input : probing.inputs) {
        if (is_probed(input)) input = context_.probes[input.id][at];
      }
      const Vars values = op.add(probing);
      for (size_t i = 0; i < std::min(values.size(), found.size()); ++i) found[i][at] = values[i];
    }
    for (size_t index = 0; index < results.size(); ++index)
      keep_probes(found[index], results[index]);
  }

  /// Makes `result` a constant if its probes are equal, and otherwise saves them for later nodes.
  void keep_probes(const Probes& probes, Var& result) {
    // The Var of an ONNX sequence is only a placeholder.
    if (!could_be_shape(result) || context_.sequences.contains(result.id)) return;
    const auto fits = [&](Var x) { return x && x.constant_value() && x.dims() == result.dims(); };
    if (!std::ranges::all_of(probes, fits)) return;
    if (have_same_elements(probes[0], probes[1]) && have_same_elements(probes[0], probes[2])) {
      result = probes[0];
    } else {
      context_.probes[result.id] = probes;
    }
  }

  Vars values_of(const std::vector<std::string>& names) {
    Vars values;
    for (const std::string& name : names) {
      if (!name.empty() && !values_.contains(name)) values_[name] = add_tensor(name);
      values.push_back(name.empty() ? Var() : values_[name]);
    }
    return values;
  }

  Var add_tensor(const std::string& name) {
    const StoredTensor& tensor = context_.file.tensors.at(name);
    Program& program = context_.editor.program();
    // An embedding table lives on the parameter servers. These zeros stand in for it in the nodes
    // that ask only for its shape or type.
    if (context_.tables.contains(name)) {
      return ops::broadcast(ops::scalar(program, 0), dims_of(tensor.shape));
    }
    const auto spec = context_.file.weight_specs.find(name);
    if (spec != context_.file.weight_specs.end()) return context_.editor.weight(spec->second);
    return program.constant({tensor.type, dims_of(tensor.shape)}, *tensor.elements);
  }

  Context context_;
  std::map<std::string, Var> values_;  // By ONNX name.
  std::map<std::string, int> layers_per_name_;
};

}  // namespace

Vars build_file(const File& file, GraphEditor& editor, const OnnxBuildOptions& options) {
  return Builder(file, editor, options).build();
}

}  // namespace edl::onnx_import
