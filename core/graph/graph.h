// core/graph: a model's graph: building it, planning its memory and running it. It may use
// core/tensor and the schema, and includes no particular layer or model.
//
// A model as data: its layers with their settings and shapes, and the state that they use.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/schema/schema.h"
#include "core/schema/state_layout.h"
#include "include/edl/settings.h"

namespace edl {

class Operation;

/// The id fields that read one table.
struct TableUse {
  std::vector<int> fields;  // Indexes into `Schema::ids`.
  std::optional<uint64_t> padding_id;

  bool operator==(const TableUse&) const = default;
};

/// One field's ids, as a layer reads them.
struct Bag {
  int table = 0;
  int field = 0;  // An index into the table's `TableUse::fields`.
  Combiner combiner = Combiner::sum;
};

struct GraphNode {
  std::string name;
  std::string type;   // The layer's type, or `input`.
  Settings settings;  // All settings, defaults included.
  std::vector<int> inputs;
  Shape shape;  // The shape of one record's output.

  std::optional<int> dense_field;  // For an input: an index into `Schema::dense`.
  std::vector<int> tensors;        // Indexes into `StateLayout::tensors`.
  std::vector<Bag> bags;

  /// Null for an input, and for a layer that only gives its input another shape.
  std::shared_ptr<const Operation> operation;
};

/// Invariant: a node comes after its inputs, and leads to the last node, which is the output.
struct Graph {
  Schema schema;
  std::vector<GraphNode> nodes;
  StateLayout layout;
  std::vector<TableUse> table_uses;  // One per table of the layout.
};

/// A table for display, with a line per layer that gives its output shape and parameter count.
std::string summary_of(const Graph& graph);

}  // namespace edl
