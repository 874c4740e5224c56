// Validates and unpacks the gradient that a worker pushes to a parameter server. The push's binary
// payloads (`frames`) are the dense gradient, the embedding ids, and the gradients of their rows.
#include "core/server/gradient.h"

#include <cmath>
#include <numeric>

namespace edl {

// `counts` says how many of the ids belong to each embedding table.
bool ids_fit(const Blob& ids, std::span<const uint32_t> counts, const StateLayout& layout) {
  const size_t total = std::accumulate(counts.begin(), counts.end(), size_t{0});
  return counts.size() == layout.tables.size() && ids.size() == total * sizeof(uint64_t);
}

// `dense_range` is this server's part of the dense weights. The header's `weight` sums the records'
// weights, and its `baseline_loss` is roughly the loss of all-zero outputs.
std::optional<Gradient> take_gradient(const wire::Push& header, std::vector<Blob> frames,
                                      const StateLayout& layout, FloatRange dense_range) {
  if (!std::isfinite(header.weight()) || header.weight() < 0) return std::nullopt;
  if (header.records() < 0 || header.records() > UINT32_MAX) return std::nullopt;
  Gradient gradient{.records = header.records(),
                    .weight = header.weight(),
                    .loss = header.loss(),
                    .baseline_loss = header.baseline_loss()};
  if (gradient.weight == 0) return gradient;

  // If an embedding table gives an id a row only after several occurrences, a fourth frame says how
  // often the minibatch has each id.
  const bool admits_by_count = layout.admits_by_count();
  if (frames.size() != (admits_by_count ? 4 : 3)) return std::nullopt;
  gradient.dense = std::move(frames[0]);
  gradient.ids = std::move(frames[1]);
  gradient.rows = std::move(frames[2]);
  if (admits_by_count) {
    gradient.occurrences = std::move(frames[3]);
    const size_t id_count = gradient.ids.size() / sizeof(uint64_t);
    if (gradient.occurrences.size() != id_count * sizeof(uint32_t)) return std::nullopt;
  }
  gradient.id_counts.assign(header.id_counts().begin(), header.id_counts().end());
  const bool fits = gradient.dense.size() == dense_range.bytes() &&
                    ids_fit(gradient.ids, gradient.id_counts, layout) &&
                    gradient.rows.size() == row_floats(layout, gradient.id_counts) * sizeof(float);
  if (!fits) return std::nullopt;
  return gradient;
}

}  // namespace edl
