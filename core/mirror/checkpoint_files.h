#pragma once

#include <memory>

#include "core/base/file_system.h"

namespace edl {

/// The file system for whatever reads checkpoints that a user names. It takes paths on the disk and
/// S3's URLs, and shows a mirror as a folder of ordinary checkpoints.
std::unique_ptr<FileSystem> make_checkpoint_file_system();

}  // namespace edl
