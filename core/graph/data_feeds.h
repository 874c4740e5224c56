#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/graph/executable.h"
#include "core/graph/graph.h"
#include "core/schema/minibatch.h"

namespace edl {

/// Gives a graph's programs their inputs, from a minibatch and the weights.
class DataFeeds {
 public:
  explicit DataFeeds(const Graph& graph) : graph_(graph), padded_(graph.feeds.size()) {}

  /// Binds all inputs but the weights, until the minibatch changes or this is called again.
  void bind_data(const Minibatch& minibatch, Executable& executable);
  void bind_weights(std::span<const float> dense, Executable& executable) const;

  /// Returns, as id fields, the embedding ids that the model has computed in a run of `executable`.
  /// Throws a UserError for an id that its table cannot hold.
  std::span<const IdInput> take_computed_ids(const Executable& executable);

 private:
  struct Padded {
    std::vector<int64_t> numbers;
    std::vector<float> floats;
  };

  /// For a feed of labels or of their weights. Null when predicting.
  const float* label_feed(const Minibatch& minibatch, int input);

  const Graph& graph_;
  std::vector<Padded> padded_;  // Per feed.
  std::vector<IdInput> computed_;
};

}  // namespace edl
