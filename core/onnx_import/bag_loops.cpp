// Both of PyTorch's ONNX exporters write nn.EmbeddingBag as a loop over the records, which our
// graphs cannot hold. One `edl.EmbeddingBag` node replaces the loop. That node's inputs are the
// embedding rows of all ids, the first offset, the bags' length, and the ids, which are needed only
// with a `padding_idx`.
#include <algorithm>
#include <span>

#include "core/onnx_import/torch_notes.h"

namespace edl::onnx_import {
namespace {

using Producers = std::map<std::string, const Node*>;  // By the name of each output.

const Node* producer_of(const Producers& producers, const std::string& value, std::string_view op) {
  const auto found = producers.find(value);
  return found != producers.end() && found->second->op == op ? found->second : nullptr;
}

/// Makes the node that replaces `last`, the final node of the exported loop. The bags' offsets come
/// from the Range node `range`, so its start is the first offset and its step is every bag's
/// length.
Node bag_node(const Node& last, const std::string& rows, const Node& range,
              const std::string& reduce) {
  // `module` and `module_type` name the PyTorch module that a node came from.
  Node node{
      last.name,   "edl.EmbeddingBag", {rows, range.input(0), range.input(2)}, last.outputs, {},
      last.module, last.module_type};
  node.attributes["reduce"].texts = {reduce};
  return node;
}

/// The replacement for a loop of the dynamo exporter, or nothing if the loop is not a supported
/// bag. `join` concatenates the loop's results. `before` holds the nodes before `join`. The last of
/// them were exported from the same PyTorch call as `join`.
std::vector<Node> dynamo_bag(const Node& join, std::span<const Node> before,
                             const Producers& producers) {
  const TorchCall call = torch_call_of(join);
  const std::map<std::string, std::string> modes{
      {"0", "ReduceSum"}, {"1", "ReduceMean"}, {"2", "ReduceMax"}};
  // The arguments of `embedding_bag`: 4 is `mode`, 7 `include_last_offset` and 8 `padding_idx`.
  if (!call.function.ends_with("embedding_bag") || !modes.contains(call.argument(4)) ||
      call.argument(7) == "True") {
    return {};
  }
  const Node* rows = nullptr;
  const Node* range = nullptr;
  for (size_t i = before.size(); i-- > 0;) {
    const Node& node = before[i];
    if (node.op != "Constant" && node.torch_call != join.torch_call) break;
    if (node.op == "Mul" && producer_of(producers, node.input(0), "Gather") != nullptr) {
      rows = &node;
    }
    if (node.op == "Size") range = producer_of(producers, node.input(0), "Range");
  }
  if (!rows || !range || rows->outputs.empty()) return {};
  Node bag = bag_node(join, rows->outputs[0], *range, modes.at(call.argument(4)));
  bag.inputs.push_back(producer_of(producers, rows->input(0), "Gather")->input(1));
  bag.attributes[padding_attribute].integers = {call.padding_index_argument(8)};
  return {bag};
}

/// The replacement for a loop of the TorchScript exporter, or nothing if the loop is not a
/// supported bag. The loop's body slices the ids between two offsets, gathers their rows and
/// reduces them.
std::vector<Node> torchscript_bag(const Node& loop, const Producers& producers) {
  const Attribute* attribute = loop.find_attribute("body");
  if (!attribute || !attribute->body || loop.outputs.size() != 1) return {};
  std::vector<const Node*> steps;
  std::string ops;
  for (const Node& node : attribute->body->nodes) {
    if (node.op == "Constant" || node.op == "Unsqueeze" || node.op == "Cast") continue;
    steps.push_back(&node);
    ops += node.op + ' ';
  }
  if (steps.size() != 5 || !ops.starts_with("Gather Gather Slice Gather Reduce")) return {};
  const Node* offsets = producer_of(producers, steps[0]->input(0), "Concat");
  const Node* range = offsets ? producer_of(producers, offsets->input(0), "Range") : nullptr;
  if (!range) return {};
  const std::string rows = "edl.rows " + loop.outputs[0];
  return {{loop.name, "Gather", {steps[3]->input(0), steps[2]->input(0)}, {rows}, {}, loop.module},
          bag_node(loop, rows, *range, steps[4]->op)};
}

}  // namespace

void replace_bag_loops(Body& body) {
  Producers producers;
  std::map<size_t, std::vector<Node>> replacements;
  for (size_t index = 0; index < body.nodes.size(); ++index) {
    const Node& node = body.nodes[index];
    if (node.op == "Loop") replacements[index] = torchscript_bag(node, producers);
    if (node.op == "ConcatFromSequence" &&
        producer_of(producers, node.input(0), "Loop") != nullptr) {
      replacements[index] = dynamo_bag(node, std::span(body.nodes).first(index), producers);
    }
    for (const std::string& output : node.outputs) producers[output] = &node;
  }
  std::vector<Node> nodes;
  for (size_t index = 0; index < body.nodes.size(); ++index) {
    const auto found = replacements.find(index);
    if (found == replacements.end() || found->second.empty()) {
      nodes.push_back(std::move(body.nodes[index]));
    } else {
      nodes.insert(nodes.end(), found->second.begin(), found->second.end());
    }
  }
  body.nodes = std::move(nodes);
}

}  // namespace edl::onnx_import
