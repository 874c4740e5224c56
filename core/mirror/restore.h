// Bringing a mirror's checkpoint back into a run. An outage throws an IoError, and is never taken
// for damage.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/mirror/mirror.h"

namespace edl {

/// The newest of the mirror's checkpoints whose manifest is intact. Reads no other file.
std::optional<Checkpoint> newest_mirrored_manifest(const MirrorPlace& mirror);

/// Copies the newest whole checkpoint above version `after` into `checkpoints`, with the best one
/// that it names, and returns it as it lies there. Each damaged one adds a message to `warnings`.
std::optional<Checkpoint> restore_newest(const MirrorPlace& mirror, int64_t after, FileSystem& disk,
                                         const std::string& checkpoints,
                                         std::vector<std::string>& warnings);

}  // namespace edl
