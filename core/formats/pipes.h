// Data is read several times, and a pipe gives its bytes once. So the command copies each pipe into
// a file with no name, which stands for the pipe's path until the process ends.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/base/file_system.h"

namespace edl {

/// Whether a path such as `/dev/stdin` or `/dev/fd/63` names one of this process's descriptors.
bool is_descriptor(const std::string& path);
/// Whether a path is a descriptor or a named pipe.
bool is_pipe(const std::string& path);

/// Reads each pipe among `paths` to its end into `folder`, unless this process has done so.
void copy_pipes(const std::vector<std::string>& paths, const std::string& folder);

/// Null unless this process has copied a pipe at `path`.
std::unique_ptr<InputFile> open_pipe_copy(const std::string& path);

/// Throws a UserError unless this process has copied the pipe.
void expect_pipe_copy(const std::string& path);

/// A hash of the bytes of a pipe that this process has copied.
std::string hash_of_pipe(const std::string& path);

}  // namespace edl
