#pragma once

#include <memory>

#include "core/base/file_system.h"

namespace edl {

/// Makes the file system for reading checkpoints that a user names. It takes local paths and S3
/// URLs. It presents a mirror (a backup of a run's checkpoints, in a layout of its own) as a folder
/// of ordinary checkpoints.
std::unique_ptr<FileSystem> make_checkpoint_file_system();

}  // namespace edl
