// Tells, without reading a data file, whether it has changed or is still being written. A file's
// stamp is its size and modification time.
#include "core/import/file_stamp.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "core/base/descriptor.h"
#include "core/s3/listings.h"

namespace edl {
namespace {

/// Network file systems refuse a file lease (`F_SETLEASE`) that their server has not granted, even
/// if nobody writes the file.
constexpr std::array<int64_t, 3> network_file_systems = {NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC,
                                                         SMB2_SUPER_MAGIC};

/// The number of SIGURG on Linux, a signal that is ignored by default.
constexpr int ignored_signal = 23;

}  // namespace

std::optional<FileStamp> stamp_of(const std::string& path) {
  if (is_s3(path)) {
    const std::optional<ObjectInfo> object = look_up_object(path);
    if (!object || object->is_folder) return std::nullopt;
    return FileStamp{.bytes = object->bytes,
                     .modified_text = std::to_string(object->modified),
                     .modified = static_cast<double>(object->modified)};
  }
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileStamp{
      .bytes = status.st_size,
      .modified_text = fmt::format("{}.{:09}", status.st_mtim.tv_sec, status.st_mtim.tv_nsec),
      .modified = static_cast<double>(status.st_mtim.tv_sec)};
}

// Linux refuses a read lease on a file that any process has open for writing. If a writer opens the
// file while the lease is held, Linux sends SIGIO, which would end this process. `F_SETSIG`
// replaces SIGIO with a harmless signal.
bool is_open_for_writing(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct statfs disk{};
  if (!file || ::fstatfs(file.get(), &disk) != 0 ||
      std::ranges::count(network_file_systems, disk.f_type) > 0 ||
      ::fcntl(file.get(), F_SETSIG, ignored_signal) != 0) {
    return false;
  }
  return ::fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
}

}  // namespace edl
