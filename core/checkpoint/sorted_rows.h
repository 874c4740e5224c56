// Reads a saved embedding table's rows in the order of their ids, which does not depend on the
// sharding. The ids are held in memory, and the weights are read in passes of a bounded size.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/checkpoint/stored_model.h"

namespace edl {

inline constexpr int64_t default_chunk_bytes = int64_t{256} << 20U;

/// Throws a UserError when an id has two rows.
std::vector<uint64_t> sorted_ids(StoredModel& stored, const StoredTable& table);

/// Cuts `ids` into one range per pass, whose rows of `dim` floats take about `max_chunk_bytes`.
std::vector<std::span<const uint64_t>> split_ids_into_chunks(std::span<const uint64_t> ids,
                                                             int64_t dim, int64_t max_chunk_bytes);

/// The weights, as [ids, dim], of a range of the sorted ids. Each call reads the whole table.
std::vector<float> weights_of_ids(StoredModel& stored, const StoredTable& table,
                                  std::span<const uint64_t> ids);

}  // namespace edl
