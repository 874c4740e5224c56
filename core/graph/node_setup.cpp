#include "core/graph/node_setup.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/graph/params.h"

namespace edl {

NodeSetup::NodeSetup(Graph& graph, GraphNode& node, std::string owner, std::optional<Place> place)
    : graph_(graph), node_(node), owner_(std::move(owner)), place_(std::move(place)) {
  for (const int index : node.inputs) inputs_.push_back(graph.nodes[index].shape);
  if (!inputs_.empty()) node.shape = inputs_.front();
}

void NodeSetup::fail(const std::string& problem, const std::string& hint) const {
  std::string given;
  for (const int index : node_.inputs) {
    const GraphNode& source = graph_.nodes[index];
    given += fmt::format("{}{} from {}", given.empty() ? "; it gets " : " and ",
                         shape_text(source.shape), backticked(source.name));
  }
  throw_invalid_model(
      fmt::format("layer {} ({}) {}{}", backticked(node_.name), node_.type, problem, given), hint,
      place_);
}

void NodeSetup::check_size(const Shape& shape, const std::string& what) const {
  double floats = 1;
  for (const int64_t size : shape) floats *= static_cast<double>(std::max<int64_t>(size, 0));
  if (shape.empty() || floats < 1) {
    fail(fmt::format("would have an empty {} of {}", what, shape_text(shape)), "");
  }
  if (floats > max_tensor_floats) {
    fail(fmt::format("is too large: its {} would be {}", what, shape_text(shape)),
         fmt::format("a tensor holds at most {} numbers", with_commas(max_tensor_floats)));
  }
}

void NodeSetup::set_output(Shape shape) {
  check_size(shape, "output");
  node_.shape = std::move(shape);
}

const Shape& NodeSetup::input_of_rank(size_t rank, const std::string& wanted,
                                      const std::string& hint) const {
  if (input().size() != rank) fail("needs " + wanted, hint);
  return input();
}

void NodeSetup::require_equal_inputs() const {
  for (const Shape& shape : inputs_) {
    if (shape != input()) fail("needs inputs of one shape", "");
  }
}

void NodeSetup::add_weight(const std::string& name, Shape shape, Initializer initializer) {
  add_tensor({.name = name, .shape = std::move(shape), .initializer = initializer});
}

void NodeSetup::add_tensor(TensorSpec tensor) {
  check_size(tensor.shape, tensor.name);
  tensor.name = owner_ + '.' + tensor.name;
  std::vector<TensorSpec>& tensors = graph_.layout.tensors;
  const auto known = std::ranges::find(tensors, tensor.name, &TensorSpec::name);
  node_.tensors.push_back(static_cast<int>(known - tensors.begin()));
  if (known == tensors.end()) {
    tensor.offset = graph_.layout.size;
    graph_.layout.size += round_up(tensor.size(), tensor_alignment);
    tensors.push_back(std::move(tensor));
  } else if (known->shape != tensor.shape) {
    fail(fmt::format("needs {} to be {}, but it is shared and already {}", backticked(tensor.name),
                     shape_text(tensor.shape), shape_text(known->shape)),
         "layers that share weights need inputs of the same size");
  }
}

std::string NodeSetup::own_table(const std::string& name) const {
  return name.empty() ? owner_ : owner_ + '.' + name;
}

Bag NodeSetup::add_bag(const TableSpec& table, std::optional<uint64_t> padding_id, int field,
                       Combiner combiner) {
  std::vector<TableSpec>& tables = graph_.layout.tables;
  const auto index = std::ranges::find(tables, table.name, &TableSpec::name) - tables.begin();
  if (index == std::ssize(tables)) {
    tables.push_back(table);
    graph_.table_uses.push_back({.padding_id = padding_id});
  }
  TableUse& use = graph_.table_uses[index];
  if (tables[index].dim != table.dim) {
    fail(fmt::format("needs rows of {} in table {}, which is shared and already has rows of {}",
                     table.dim, backticked(table.name), tables[index].dim),
         "give the features that share a table the same `embedding_dim`, and its layers the same "
         "`dim`; a layer with `fixed_dim` keeps rows of another length apart");
  }
  if (use.padding_id != padding_id) {
    fail(fmt::format("shares table {} but not its `padding_id`", backticked(table.name)), "");
  }
  const auto place = std::ranges::find(use.fields, field) - use.fields.begin();
  if (place == std::ssize(use.fields)) use.fields.push_back(field);
  return node_.bags.emplace_back(Bag{static_cast<int>(index), static_cast<int>(place), combiner});
}

}  // namespace edl
