// Restores a run's checkpoints from its mirror, a copy of them in another folder or in S3. An
// outage of the mirror throws an IoError, and is never mistaken for a damaged checkpoint.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/mirror/mirror.h"

namespace edl {

/// The newest of the mirror's checkpoints whose manifest is intact. Reads only manifests.
std::optional<Checkpoint> newest_mirrored_manifest(const MirrorPlace& mirror);

/// Copies the newest intact checkpoint past step `after` into the folder `checkpoints`, and
/// returns the copy. The best-scoring checkpoint that its manifest names is copied too. Each
/// damaged checkpoint adds a message to `warnings`.
std::optional<Checkpoint> restore_newest(const MirrorPlace& mirror, int64_t after, FileSystem& disk,
                                         const std::string& checkpoints,
                                         std::vector<std::string>& warnings);

}  // namespace edl
