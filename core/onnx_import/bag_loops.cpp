// Both of PyTorch's exporters write nn.EmbeddingBag as a loop over the records, which our graphs
// cannot hold. `edl.EmbeddingBag` takes its place. Its inputs are the rows of all ids, the first
// offset, the bags' length, and the ids if one of them may be padding.
#include <algorithm>
#include <span>

#include "core/onnx_import/torch_notes.h"

namespace edl::onnx_import {
namespace {

using Producers = std::map<std::string, const Node*>;

const Node* producer_of(const Producers& producers, const std::string& value, std::string_view op) {
  const auto found = producers.find(value);
  return found != producers.end() && found->second->op == op ? found->second : nullptr;
}

/// Bags have one length if their offsets come from a Range.
Node bag_node(const Node& last, const std::string& rows, const Node& range,
              const std::string& reduce) {
  Node node{
      last.name,   "edl.EmbeddingBag", {rows, range.input(0), range.input(2)}, last.outputs, {},
      last.module, last.module_type};
  node.attributes["reduce"].texts = {reduce};
  return node;
}

/// For the dynamo exporter. `before` ends with the other nodes of the same call.
std::vector<Node> newer_bag(const Node& join, std::span<const Node> before,
                            const Producers& producers) {
  const TorchCall call = torch_call_of(join);
  const std::map<std::string, std::string> modes{
      {"0", "ReduceSum"}, {"1", "ReduceMean"}, {"2", "ReduceMax"}};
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
  bag.attributes[padding_attribute].integers = {call.row_argument(8)};
  return {bag};
}

/// For the TorchScript exporter. The body slices the ids between two offsets, gathers and reduces.
std::vector<Node> older_bag(const Node& loop, const Producers& producers) {
  const Attribute* attribute = loop.find("body");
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
    if (node.op == "Loop") replacements[index] = older_bag(node, producers);
    if (node.op == "ConcatFromSequence" &&
        producer_of(producers, node.input(0), "Loop") != nullptr) {
      replacements[index] = newer_bag(node, std::span(body.nodes).first(index), producers);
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
