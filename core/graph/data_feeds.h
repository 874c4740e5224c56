#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/graph/executable.h"
#include "core/graph/graph.h"
#include "core/schema/minibatch.h"

namespace edl {

/// Binds the inputs of a compiled graph (an Executable) to a minibatch and to the weights. A feed
/// is the graph's description of what one input is given.
class DataFeeds {
 public:
  explicit DataFeeds(const Graph& graph) : graph_(graph), padded_(graph.feeds.size()) {}

  /// Binds all inputs but the weights. The bindings are valid until the minibatch changes or
  /// `bind_data` is called again.
  void bind_data(const Minibatch& minibatch, Executable& executable);
  /// `dense` is the vector of all weights but those of embedding tables.
  void bind_weights(std::span<const float> dense, Executable& executable) const;

  /// A model may look up embeddings by ids that it computes from its inputs. Returns those from the
  /// last run of `executable`, in the form of a minibatch's ids. Throws a UserError for an id that
  /// is out of its embedding table's range.
  std::span<const IdInput> take_computed_ids(const Executable& executable);

 private:
  /// Memory for an input that has to be converted, such as lists of ids padded to one length.
  struct Padded {
    std::vector<int64_t> numbers;
    std::vector<float> floats;
  };

  /// The values of `input`, which takes labels or their weights. Null when predicting.
  const float* label_feed(const Minibatch& minibatch, int input);

  const Graph& graph_;
  std::vector<Padded> padded_;     // Per feed.
  std::vector<IdInput> computed_;  // What `take_computed_ids` returns.
};

}  // namespace edl
