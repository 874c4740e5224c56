// Input data is read several times, but a pipe gives its bytes once. So each pipe is copied into an
// unnamed temporary file, which is read in place of the pipe until the process ends.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/base/file_system.h"

namespace edl {

/// Whether a path such as `/dev/stdin` or `/dev/fd/63` names one of this process's descriptors.
bool is_descriptor_path(const std::string& path);
/// Whether a path is a descriptor or a named pipe.
bool is_pipe(const std::string& path);

/// Copies each pipe among `paths` into a file in `folder`, unless this process has already done so.
void copy_pipes(const std::vector<std::string>& paths, const std::string& folder);

/// Opens the copy of the pipe at `path`. Returns null if this process has made no such copy.
std::unique_ptr<InputFile> open_pipe_copy(const std::string& path);

/// Throws a UserError unless this process has copied the pipe.
void expect_pipe_copy(const std::string& path);

/// A hash of the bytes of a pipe that this process has copied.
std::string hash_of_pipe(const std::string& path);

}  // namespace edl
