#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/protocol/message.h"
#include "core/protocol/shard_map.h"
#include "core/schema/state_layout.h"

namespace edl {

/// One shard's part of a minibatch's mean gradient.
struct Gradient {
  int64_t records = 0;
  double weight = 0;  // The sum of the records' weights. If it is 0, the blobs are empty.
  double loss = 0;
  double baseline_loss = 0;  // Roughly the loss of a model that outputs zeros.
  Blob dense;
  Blob ids;
  Blob rows;         // The gradients of the embedding rows of `ids`.
  Blob occurrences;  // How often the minibatch has each id. Empty unless a table has a `min_count`
                     // over 1.
  std::vector<uint32_t> id_counts;  // How many of `ids` belong to each table.

  [[nodiscard]] int64_t bytes() const {
    return static_cast<int64_t>(dense.size() + ids.size() + rows.size() + occurrences.size());
  }
};

/// Returns nothing if the push's frames do not fit the model.
std::optional<Gradient> take_gradient(const wire::Push& header, std::vector<Blob> frames,
                                      const StateLayout& layout, FloatRange range);

/// Whether `ids` is what `counts` announces for the model's tables.
bool ids_fit(const Blob& ids, std::span<const uint32_t> counts, const StateLayout& layout);

}  // namespace edl
