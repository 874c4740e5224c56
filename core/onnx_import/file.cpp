// Reads, checks and prunes the graph of a decoded ONNX file. A body is the model's graph, or a
// subgraph in a node's attribute, such as a branch of an If. A Refusal is the error for a file that
// cannot be imported, and its message follows the file's name.
#include "core/onnx_import/file.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "core/base/text.h"

namespace edl::onnx_import {
namespace {

using NameSet = std::set<std::string>;

/// Checks that each value is defined once, and before it is read. `visible` holds the names that
/// are defined outside `body`, and is the same on return as on entry.
void check_body(const Body& body, NameSet& visible) {
  std::vector<std::string> own;
  const auto define = [&](const std::string& name) {
    if (name.empty()) return;
    if (!visible.insert(name).second) {
      throw Refusal(fmt::format("is damaged: it gives the value {} twice", backticked(name)));
    }
    own.push_back(name);
  };
  std::ranges::for_each(body.inputs, define);
  for (const Node& node : body.nodes) {
    for (const std::string& name : node.inputs) {
      if (name.empty() || visible.contains(name)) continue;
      throw Refusal(
          fmt::format("is damaged or has a cycle: node {} reads {} before anything gives it",
                      backticked(node.name), backticked(name)));
    }
    for (const auto& [name, attribute] : node.attributes) {
      if (attribute.body) check_body(*attribute.body, visible);
    }
    std::ranges::for_each(node.outputs, define);
  }
  for (const std::string& name : body.outputs) {
    if (visible.contains(name)) continue;
    throw Refusal("is damaged: nothing gives its output " + backticked(name));
  }
  for (const std::string& name : own) visible.erase(name);
}

/// Removes the nodes that the body's outputs do not depend on. Adds to `needed` those outputs and
/// the names that the remaining nodes read.
void prune_body(Body& body, NameSet& needed) {
  needed.insert(body.outputs.begin(), body.outputs.end());
  std::vector<Node> kept;
  for (size_t index = body.nodes.size(); index-- > 0;) {
    Node& node = body.nodes[index];
    for (std::string& output : node.outputs) {
      if (!needed.contains(output)) output.clear();
    }
    if (std::ranges::all_of(node.outputs, &std::string::empty)) continue;
    needed.insert(node.inputs.begin(), node.inputs.end());
    for (auto& [name, attribute] : node.attributes) {
      if (attribute.body) prune_body(*attribute.body, needed);
    }
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  body.nodes = std::move(kept);
}

}  // namespace

std::string StoredTensor::bytes() const {
  if (type != ElementType::boolean) {
    return {reinterpret_cast<const char*>(elements->data()), elements->size()};
  }
  std::string raw;  // Booleans are held as floats, and ONNX stores them as bytes.
  for (const float value : elements->as<float>()) raw += value == 0 ? '\0' : '\1';
  return raw;
}

const Attribute* Node::find_attribute(std::string_view attribute) const {
  const auto found = attributes.find(attribute);
  return found == attributes.end() ? nullptr : &found->second;
}

// These four return `default_value` if the node has no value for the attribute.
int64_t Node::integer(std::string_view attribute, int64_t default_value) const {
  const Attribute* found = find_attribute(attribute);
  return found && !found->integers.empty() ? found->integers[0] : default_value;
}

float Node::real(std::string_view attribute, float default_value) const {
  const Attribute* found = find_attribute(attribute);
  return found && !found->reals.empty() ? found->reals[0] : default_value;
}

std::string Node::text(std::string_view attribute, const std::string& default_value) const {
  const Attribute* found = find_attribute(attribute);
  return found && !found->texts.empty() ? found->texts[0] : default_value;
}

Shape Node::integers(std::string_view attribute, const Shape& default_value) const {
  const Attribute* found = find_attribute(attribute);
  return found ? found->integers : default_value;
}

std::string Node::input(size_t index) const { return index < inputs.size() ? inputs[index] : ""; }

void each_node(const Body& body, const std::function<void(const Node&)>& visit) {
  for (const Node& node : body.nodes) {
    visit(node);
    for (const auto& [name, attribute] : node.attributes) {
      if (attribute.body) each_node(*attribute.body, visit);
    }
  }
}

Uses uses_in(const Body& body) {
  Uses uses;
  each_node(body, [&](const Node& node) {
    for (size_t position = 0; position < node.inputs.size(); ++position) {
      const Use use{&node, position};
      // Reading only a value's shape or type is not a use: input 0 of Shape and Size, and input 1
      // of CastLike.
      if (use.is("Shape", 0) || use.is("Size", 0) || use.is("CastLike", 1)) continue;
      uses[node.inputs[position]].push_back(use);
    }
  });
  return uses;
}

void check_topological_order(const File& file) {
  NameSet visible;
  for (const auto& [name, tensor] : file.tensors) visible.insert(name);
  check_body(file.body, visible);
}

void prune(File& file) {
  NameSet needed;
  prune_body(file.body, needed);
  // The tensors of PyTorch's `state_dict` stay even if no node reads them.
  needed.insert(file.state_dict_names.begin(), file.state_dict_names.end());
  std::erase_if(file.tensors, [&](const auto& entry) { return !needed.contains(entry.first); });
}

}  // namespace edl::onnx_import
