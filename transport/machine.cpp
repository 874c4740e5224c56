// Facts about this machine and process: usable cores and memory, host name and cache folder. A
// `root` parameter is the folder under which /proc and /sys are read.
#include "transport/machine.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/error.h"

namespace edl {
namespace {

int64_t affinity_cores() {
  std::array<cpu_set_t, 16> mask{};  // 1,024 CPUs a set. The kernel refuses a short mask.
  if (::sched_getaffinity(0, sizeof mask, mask.data()) != 0) {
    return std::max<int64_t>(1, ::sysconf(_SC_NPROCESSORS_ONLN));
  }
  return CPU_COUNT_S(sizeof mask, mask.data());
}

/// A cgroup's CPU quota in cores. "No limit" is written as `max` in v2, and as -1 in v1.
std::optional<int64_t> quota_of_group(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream limits(folder + "/cpu.max"); limits) {
    limits >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::max<int64_t>(1, quota / period);
}

std::optional<int64_t> memory_of_group(const std::string& folder) {
  int64_t bytes = 0;
  if (!(std::ifstream(folder + "/memory.max") >> bytes)) {
    std::ifstream(folder + "/memory.limit_in_bytes") >> bytes;
  }
  return bytes > 0 ? std::optional(bytes) : std::nullopt;
}

/// The lowest limit that `limit_of` finds in this process's cgroups of one controller, and in their
/// ancestors.
std::optional<int64_t> tightest_limit(const std::string& root, const std::string& controller,
                                      std::optional<int64_t> (*limit_of)(const std::string&)) {
  std::optional<int64_t> tightest;
  std::ifstream groups(root + "/proc/self/cgroup");
  const std::string v2_mount = root + "/sys/fs/cgroup";
  const std::string v1_mount = v2_mount + "/" + controller;
  const std::string listed = "," + controller + ",";
  // Each line is ID:CONTROLLERS:PATH. The line of cgroup v2 has no controllers.
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(listed) == std::string::npos) {
      continue;
    }
    const std::string& mount = controllers.empty() ? v2_mount : v1_mount;
    // A container may mount its own cgroup as the root, so missing cgroup folders are skipped.
    for (size_t end = path.size(); end != std::string::npos;
         end = end == 0 ? std::string::npos : path.rfind('/', end - 1)) {
      const std::optional<int64_t> limit = limit_of(mount + path.substr(0, end));
      if (limit) tightest = std::min(*limit, tightest.value_or(*limit));
    }
  }
  return tightest;
}

/// The cache folder of a user without a writable home. Another user could have created the same
/// name in the temporary folder, so the folder's owner is checked.
std::string temporary_cache_folder() {
  namespace fs = std::filesystem;
  const fs::path folder = fs::temp_directory_path() / ("edl-cache-" + std::to_string(::getuid()));
  ::mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  if (::lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
      status.st_uid == ::getuid()) {
    return folder;
  }
  throw command_error("there is no folder of yours to keep indexed data in",
                      "set EDL_CACHE_DIR to one");
}

}  // namespace

int64_t usable_cores() {
  const int64_t cores = affinity_cores();
  return std::min(cores, cgroup_cores().value_or(cores));
}

std::optional<int64_t> cgroup_cores(const std::string& root) {
  return tightest_limit(root, "cpu", quota_of_group);
}

int64_t usable_memory_bytes(const std::string& root) {
  const int64_t physical = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  return std::min(physical, tightest_limit(root, "memory", memory_of_group).value_or(physical));
}

int64_t container_oom_kills() {
  for (const char* path : {"/sys/fs/cgroup/memory.events",                 // v2
                           "/sys/fs/cgroup/memory/memory.oom_control"}) {  // v1
    std::ifstream counters(path);
    int64_t count = 0;
    for (std::string name; counters >> name >> count;) {
      if (name == "oom_kill") return count;
    }
  }
  return 0;
}

std::string environment_text(const char* name) {
  const char* value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

void allow_many_descriptors() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string cache_folder() {
  if (const std::string own = environment_text("EDL_CACHE_DIR"); !own.empty()) {
    return std::filesystem::absolute(own);
  }
  if (const std::string xdg = environment_text("XDG_CACHE_HOME"); xdg.starts_with('/')) {
    return xdg + "/edl";
  }
  const std::string home = environment_text("HOME");
  if (home.starts_with('/') && ::access(home.c_str(), W_OK) == 0) return home + "/.cache/edl";
  return temporary_cache_folder();
}

}  // namespace edl
