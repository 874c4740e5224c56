#include "core/store/cache.h"

#include <cerrno>
#include <chrono>
#include <filesystem>

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "core/formats/paths.h"
#include "tests/data_files/reading.h"

namespace {

enum class FileLocks : uint8_t { local, nfs, none };
FileLocks file_locks = FileLocks::local;

}  // namespace

/// Takes the place of the C library's in this program, and refuses what flock(2) says that network
/// file systems refuse.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the library's are reserved.
extern "C" int flock(int file, int operation) noexcept {
  const bool needs_writing =
      (operation & LOCK_EX) != 0 && (::fcntl(file, F_GETFL) & O_ACCMODE) == O_RDONLY;
  if (file_locks == FileLocks::none || (file_locks == FileLocks::nfs && needs_writing)) {
    errno = file_locks == FileLocks::none ? ENOSYS : EBADF;
    return -1;
  }
  return static_cast<int>(::syscall(SYS_flock, file, operation));
}

namespace edl::test {

TEST_CASE("the cache is swept on NFS, and on a file system with no locks") {
  for (const FileLocks locks : {FileLocks::nfs, FileLocks::none}) {
    DataFolder folder;
    folder.write("a.csv", "x,label\n1,a\n2,b\n");
    file_locks = locks;
    folder.prepare("train = 'a.csv'");
    sweep_cache(folder.path(".cache"), {.bytes = 0, .safe_seconds = -1});
    file_locks = FileLocks::local;
    CHECK(names_in_folder(folder.path(".cache")).empty());
  }
}

TEST_CASE("a large new file sweeps the cache, and a small one right after it does not") {
  DataFolder folder;
  folder.write("new.edl-note", "");
  const auto is_swept_after = [&](int64_t added_bytes) {
    const std::string idle = folder.write("idle.edl-note", "");
    std::filesystem::last_write_time(
        idle, std::filesystem::last_write_time(idle) - std::chrono::days(31));
    sweep_cache_if_due(folder.path(), added_bytes);
    return !path_exists(idle);
  };
  CHECK(is_swept_after(1'000'000'000));
  CHECK_FALSE(is_swept_after(1000));
  CHECK(is_swept_after(1'000'000'000));
}

TEST_CASE("the cache's files and folders are their owner's alone, under any umask") {
  namespace fs = std::filesystem;
  DataFolder folder;
  const std::string data = folder.write("data/a.csv", "x,label\n1,a\n2,b\n");
  const mode_t usual = ::umask(0);
  prepare_training({.train = {data}}, folder.needs, nullptr,
                   {.cache_folder = folder.path("home/.cache/edl")});
  ::umask(usual);

  int entries = 0;
  for (const auto& entry : fs::recursive_directory_iterator(folder.path("home"))) {
    INFO(entry.path().string());
    CHECK((entry.status().permissions() & ~fs::perms::owner_all) == fs::perms::none);
    ++entries;
  }
  CHECK(entries >= 4);
}

}  // namespace edl::test
