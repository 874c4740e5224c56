// Reads a stored embedding table's rows in the order of their ids. The ids are held in memory, and
// the weights are read in chunks of a bounded size, with one scan of the table for each.
#include "core/checkpoint/sorted_rows.h"

#include <algorithm>

#include "core/checkpoint/format.h"

namespace edl {

std::vector<uint64_t> sorted_ids(StoredModel& stored, const StoredTable& table) {
  std::vector<uint64_t> ids;
  stored.scan_rows(table, {.weights = false}, [&](const RowBatch& rows) {
    ids.insert(ids.end(), rows.ids.begin(), rows.ids.end());
  });
  std::ranges::sort(ids);
  if (const auto twice = std::ranges::adjacent_find(ids); twice != ids.end()) {
    throw_repeated_id(stored.path(), table.name, *twice);
  }
  return ids;
}

std::vector<std::span<const uint64_t>> split_ids_into_chunks(std::span<const uint64_t> ids,
                                                             int64_t dim, int64_t max_chunk_bytes) {
  const size_t chunk_rows = ceil_div(max_chunk_bytes, dim * static_cast<int64_t>(sizeof(float)));
  std::vector<std::span<const uint64_t>> chunks;
  for (size_t first = 0; first < ids.size(); first += chunk_rows) {
    chunks.push_back(ids.subspan(first, std::min(chunk_rows, ids.size() - first)));
  }
  return chunks;
}

std::vector<float> weights_of_ids(StoredModel& stored, const StoredTable& table,
                                  std::span<const uint64_t> ids) {
  std::vector<float> weights;
  stored.scan_rows(table, {}, [&](const RowBatch& rows) {
    // Allocated only now, when a batch has shown that the stored rows really have `dim` floats.
    weights.resize(ids.size() * table.dim);
    for (size_t row = 0; row < rows.ids.size(); ++row) {
      const auto found = std::ranges::lower_bound(ids, rows.ids[row]);
      if (found == ids.end() || *found != rows.ids[row]) continue;
      std::copy_n(&rows.weights[row * table.dim], table.dim,
                  &weights[(found - ids.begin()) * table.dim]);
    }
  });
  return weights;
}

}  // namespace edl
