#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/protocol/message.h"
#include "core/protocol/shard_map.h"
#include "core/schema/state_layout.h"

namespace edl {

/// One shard's (parameter server's) part of a minibatch's mean gradient.
struct Gradient {
  int64_t records = 0;
  double weight = 0;  // The sum of the records' weights. If it is 0, the blobs are empty.
  double loss = 0;
  double baseline_loss = 0;  // Roughly the loss of a model that outputs zeros.
  Blob dense;                // The gradient of the shard's range of the dense weights.
  Blob ids;                  // The embedding ids that the minibatch used, table by table.
  Blob rows;                 // The gradients of the embedding rows of `ids`.
  /// How often the minibatch has each id. Empty unless some embedding table gives an id a row only
  /// after several occurrences (`min_count` over 1).
  Blob occurrences;
  std::vector<uint32_t> id_counts;  // How many of `ids` belong to each embedding table.

  [[nodiscard]] int64_t bytes() const {
    return static_cast<int64_t>(dense.size() + ids.size() + rows.size() + occurrences.size());
  }
};

/// Unpacks a worker's push from its header and its binary payloads (`frames`). `range` is the
/// shard's range of the dense weights. Returns nothing if the push does not fit the model.
std::optional<Gradient> take_gradient(const wire::Push& header, std::vector<Blob> frames,
                                      const StateLayout& layout, FloatRange range);

/// Whether `counts` has one entry per embedding table, and `ids` holds that many ids in all.
bool ids_fit(const Blob& ids, std::span<const uint32_t> counts, const StateLayout& layout);

}  // namespace edl
