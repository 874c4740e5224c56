#include <string>

#include <doctest/doctest.h>

#include "core/base/file_system.h"
#include "tests/support/scratch_folder.h"

namespace edl {

TEST_CASE("a scratch file gives back what was appended, and its folder stays empty") {
  const test::ScratchFolder scratch;
  const std::string folder = scratch.path("new/cache");
  const std::unique_ptr<FileSystem> files = make_disk_file_system();
  const std::unique_ptr<ScratchFile> file = files->create_scratch(folder);
  for (const std::string text : {"abc", "defg"}) file->append(std::as_bytes(std::span(text)));

  std::string middle(3, ' ');
  file->read(2, std::as_writable_bytes(std::span(middle)));
  CHECK(middle == "cde");
  CHECK(files->is_folder(folder));
  CHECK(files->list(folder).empty());
}

}  // namespace edl
