// What this process may use of its machine.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace edl {

/// The number of cores in the affinity mask, capped by the cgroup's quota.
int64_t usable_cores();

/// The tightest CPU quota of this process's cgroups (v1 or v2) and those above them, in whole cores
/// and at least 1. `root` is a prefix for the paths `/proc` and `/sys`.
std::optional<int64_t> cgroup_cores(const std::string& root = "");

/// The machine's memory, capped by the tightest limit of this process's cgroups.
int64_t usable_memory_bytes(const std::string& root = "");

/// How many processes of this container the kernel has killed for lack of memory.
int64_t container_oom_kills();

std::string host_name();

/// An environment variable's value, or empty if it is not set.
std::string environment_text(const char* name);

/// Raises the soft limit on open files to the hard limit, for this process and its children. A
/// parameter server holds several descriptors per worker, and the default soft limit is 1,024.
void allow_many_descriptors();

/// The absolute path of the cache of parsed data files: EDL_CACHE_DIR, else `edl` in the user's XDG
/// cache, else a temporary folder.
std::string cache_folder();

}  // namespace edl
