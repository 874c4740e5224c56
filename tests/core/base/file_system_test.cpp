// The real FileSystem and the MemoryFileSystem that stands in for it must behave alike.
#include "core/base/file_system.h"

#include <array>

#include <doctest/doctest.h>
#include <sys/stat.h>

#include "core/base/error.h"
#include "tests/support/memory_file_system.h"
#include "tests/support/scratch_folder.h"

namespace edl {
namespace {

template <typename Check>
void on_both_file_systems(const Check& check) {
  const test::ScratchFolder scratch;
  check(*make_disk_file_system(), scratch.path());
  test::MemoryFileSystem memory;
  memory.make_folders("/root");
  check(memory, std::string("/root"));
}

TEST_CASE("create empties a file, and append keeps it") {
  on_both_file_systems([](FileSystem& files, const std::string& root) {
    files.create(root + "/a")->write_text("old");
    files.create(root + "/a")->write_text("one");
    files.append(root + "/a")->write_text("two");
    CHECK(files.read_text(root + "/a") == "onetwo");
  });
}

TEST_CASE("a missing file, a folder and a read past the end are I/O errors") {
  on_both_file_systems([](FileSystem& files, const std::string& root) {
    files.replace_text(root + "/a", "abc");
    std::array<std::byte, 3> bytes{};
    CHECK_THROWS_AS(files.open(root + "/a")->read(1, bytes), IoError);
    CHECK_THROWS_AS((void)files.open(root + "/b"), IoError);
    CHECK_THROWS_AS((void)files.open(root), IoError);
    CHECK_THROWS_AS((void)files.create(root + "/no/file"), IoError);
  });
}

TEST_CASE("a folder moves with its contents, but not over a folder that is not empty") {
  on_both_file_systems([](FileSystem& files, const std::string& root) {
    files.make_folders(root + "/a/inner");
    files.make_folders(root + "/b/inner");
    files.replace_text(root + "/a/inner/file", "text");
    CHECK_THROWS_AS(files.rename(root + "/a", root + "/b"), IoError);

    files.remove(root + "/b");
    files.remove(root + "/b");
    files.rename(root + "/a", root + "/b");
    CHECK(files.list(root) == std::vector<std::string>{"b"});
    CHECK(files.list(root + "/a").empty());
    CHECK(files.read_text(root + "/b/inner/file") == "text");
  });
}

TEST_CASE("opening a pipe fails instead of waiting") {
  const test::ScratchFolder scratch;
  REQUIRE(::mkfifo(scratch.path("pipe").c_str(), 0600) == 0);
  CHECK_THROWS_AS((void)make_disk_file_system()->open(scratch.path("pipe")), IoError);
}

TEST_CASE("a refused write leaves a part, and a power cut leaves what was synced") {
  test::MemoryFileSystem files;
  const std::unique_ptr<OutputFile> file = files.create("a");
  file->write_text("safe");
  file->sync();
  files.set_gate([](const test::FileChange&) { return false; });
  CHECK_THROWS_AS(file->write_text("1234"), IoError);
  CHECK(files.read_text("a") == "safe12");

  files.lose_unsynced();
  CHECK(files.read_text("a") == "safe");
}

}  // namespace
}  // namespace edl
