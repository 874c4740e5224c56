#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/base/file_system.h"
#include "core/checkpoint/catalog.h"
#include "core/checkpoint/safetensors_header.h"
#include "core/checkpoint/sorted_rows.h"

namespace edl {

/// What an export needs to become a PyTorch module's `state_dict`: the embedding tables as dense
/// matrices, and the buffers that a checkpoint lacks, such as `num_batches_tracked`.
struct StateDict {
  struct Buffer {
    TensorEntry entry;  // Its name, dtype and shape.
    std::string bytes;
  };

  /// Maps an embedding table's name to the matrix that it is written as. Row i belongs to id i.
  std::map<std::string, TensorEntry> matrices;
  std::vector<Buffer> buffers;
};

/// Writes the checkpoint's weights as one safetensors file, with each embedding table's rows
/// sorted by id, so that the bytes do not depend on the sharding. Returns the file's size.
/// `max_chunk_bytes` bounds how much of a table is sorted in memory at a time.
int64_t export_safetensors(FileSystem& files, const Checkpoint& checkpoint, const std::string& path,
                           FileMetadata metadata = {},
                           int64_t max_chunk_bytes = default_chunk_bytes, StateDict module = {});

}  // namespace edl
