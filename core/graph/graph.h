// core/graph: a model's graph: building it, differentiating it, planning its memory and running it.
// It may use core/ops and the schema, and includes no particular layer or model.
//
// A model as data: its program of primitive operations, the layers that those came from, and the
// weights that they use. A *field* is one of a minibatch's inputs, of either floats or ids.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/ops/bag.h"
#include "core/ops/program.h"
#include "core/schema/schema.h"
#include "core/schema/state_layout.h"
#include "include/edl/settings.h"

namespace edl {

struct GraphLayer {
  std::string name;
  std::string type;         // Such as `conv`, or the special `input` or `loss`.
  Settings settings;        // All settings, defaults included.
  std::vector<int> inputs;  // Indexes of earlier layers.
  int output_id = -1;       // The id of its output in the program, if it has just one.

  std::vector<int> tensors;  // Its weights, as indexes into `StateLayout::tensors`.
  std::vector<Bag> bags;     // Its embedding lookups: each is one id field read from one table.

  /// Set if the output is a padded sequence [records, length, width]. `mask` is the program's id of
  /// the booleans [records, length] that are false in the padding, which may hold any finite
  /// numbers. `sequence_field` is the index in `Schema::ids` of the field that the sequence comes
  /// from, or of the first if there are several.
  int mask = -1;
  int sequence_field = -1;
};

/// What one of the program's inputs is given.
struct Feed {
  enum class Kind : uint8_t {
    weight_tensor,         // The weight tensor `index`, in its memory layout.
    dense,                 // The minibatch's dense field `index`.
    padded_ids,            // The first `length` ids of each of the id `fields`, padded with zeros.
    id_mask,               // Like `padded_ids`: true where an id is, and false in the padding.
    items,                 // For retrieval: a hash that identifies each record's item.
    item_log_frequencies,  // For retrieval: the log of each item's share of the training records.
    labels,                // The labels of target `index`, with 0 where one is missing.
    label_weights,  // For the target `index`: 0 where a label is missing, else its class's weight.
  };

  Kind kind = Kind::weight_tensor;
  int value = 0;  // The input's id in the program.
  int index = 0;
  std::vector<int> fields;
  int64_t length = 0;
};

/// The minibatch's own value of a running statistic, such as batch normalisation's mean.
struct Statistic {
  int tensor = 0;  // The running statistic's index in `StateLayout::tensors`.
  int value = 0;   // An id in the program.
};

/// Values are named by their ids in `program`.
struct Graph {
  Schema schema;
  StateLayout layout;                // The weight tensors and embedding tables.
  std::vector<TableUse> table_uses;  // For each embedding table, the id fields that read it.
  std::vector<GraphLayer> layers;    // The last is the loss.

  Program program;
  std::vector<Feed> feeds;  // One per input of the program.
  std::vector<Statistic> statistics;
  /// The values that hold embedding ids which the program computes from the data. Lookups read them
  /// as further id fields, numbered after those in `Schema::ids`.
  std::vector<int> computed_ids;

  int logits = 0;                // [records, output width]
  int predictions = 0;           // Like `logits`, after the softmax or sigmoid.
  int losses = 0;                // [records]
  std::vector<int> task_losses;  // In a multi-task job: [records] each, times its label weights.
};

/// A table for display, with a line per layer that gives its output shape and parameter count.
std::string summary_of(const Graph& graph);

}  // namespace edl
