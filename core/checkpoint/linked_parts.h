// The parts (files of embedding rows) that a checkpoint hard-links from an older one, its base.
//
// A flipped bit in a shared part ruins every checkpoint that has it. So the base is the checkpoint
// before the last: checkpoints then alternate between two chains, which never share a part.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/file_system.h"
#include "core/checkpoint/manifest.h"
#include "core/checkpoint/save.h"
#include "core/table/table_snapshot.h"

namespace edl {

struct LinkedParts {
  /// The rows that changed after this version remain to be written. Unset if all rows do.
  std::optional<int64_t> base_version;
  std::vector<StoredFile> files;
  std::string damaged_part_name;  // Set if a part failed its checksum. Then nothing is linked.
};

/// Links the parts that the base has for server shard `shard` into `staging`, the new checkpoint's
/// folder, and verifies them. Links nothing if there is no base, if the file system has no hard
/// links, or if it is time to compact the parts by writing all rows. `snapshot` is the shard's rows
/// that are being saved.
LinkedParts link_parts(FileSystem& files, const std::string& staging, int shard,
                       TableSnapshot& snapshot, const SaveContext& context);

}  // namespace edl
