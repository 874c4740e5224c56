// core/graph: a model's graph: building it, differentiating it, planning its memory and running it.
// It may use core/ops and the schema, and includes no particular layer or model.
//
// A model as data: its primitives, the layers that they came from, and the state that they use.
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
  std::string type;         // The layer's type, `input` or `loss`.
  Settings settings;        // All settings, defaults included.
  std::vector<int> inputs;  // Earlier layers.
  int value = -1;           // Its output in the program, if it has just one.

  std::vector<int> tensors;  // Indexes into `StateLayout::tensors`.
  std::vector<Bag> bags;     // Its embedding lookups: each is one id field read from one table.

  /// If the output is a sequence [records, places, width]: the booleans [records, places] that are
  /// false in its padding, and an id field that it comes from. Padding may hold any finite numbers.
  int mask = -1;
  int sequence_field = -1;
};

/// What one of the program's inputs is given.
struct Feed {
  enum class Kind : uint8_t {
    tensor,           // The weights' tensor `index`, in its memory layout.
    dense,            // The minibatch's dense field `index`.
    whole_numbers,    // The first `length` ids of each of the id `fields`, padded with zeros.
    present,          // Like `whole_numbers`: true where an id is, and false in the padding.
    items,            // `Minibatch::items`, for retrieval.
    item_log_shares,  // `Minibatch::item_log_shares`, for retrieval.
    labels,           // Those of the target `index`, with 0 where one is missing.
    label_weights,  // For the target `index`: 0 where a label is missing, else its class's weight.
  };

  Kind kind = Kind::tensor;
  int value = 0;  // The input's id in the program.
  int index = 0;
  std::vector<int> fields;
  int64_t length = 0;
};

/// The minibatch's own value of a running statistic, such as batch normalisation's mean.
struct Statistic {
  int tensor = 0;
  int value = 0;
};

/// Values are named by their ids in `program`.
struct Graph {
  Schema schema;
  StateLayout layout;
  std::vector<TableUse> table_uses;  // One per table of the layout.
  std::vector<GraphLayer> layers;    // The last is the loss.

  Program program;
  std::vector<Feed> feeds;  // One per input of the program.
  std::vector<Statistic> statistics;
  /// Ids that the program computes from the data. Tables read them as fields, which are numbered on
  /// from `Schema::ids`.
  std::vector<int> computed_ids;

  int logits = 0;                // [records, output width]
  int predictions = 0;           // Like `logits`, after the softmax or sigmoid.
  int losses = 0;                // [records]
  std::vector<int> task_losses;  // In a job with tasks: [records] each, times its `label_weights`.
};

/// A table for display, with a line per layer that gives its output shape and parameter count.
std::string summary_of(const Graph& graph);

}  // namespace edl
