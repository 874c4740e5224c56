#include "core/dataset/folder_watch.h"

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <fstream>

#include <doctest/doctest.h>

#include "core/features/data_options.h"
#include "tests/data_files/writers.h"
#include "tests/support/mistake.h"
#include "tests/support/scratch_folder.h"

namespace edl::test {
namespace {

using FileNames = std::vector<std::string>;

/// A followed folder, whose clock moves only when a test says so.
struct WatchedFolder : ScratchFolder {
  /// Looks after `seconds`, and takes all that it can.
  FileNames take_after(double seconds, const std::function<void(const SegmentFile&)>& use = {}) {
    watch.look(now += seconds);
    FileNames names;
    while (const std::optional<SegmentFile> file = watch.take(use)) names.push_back(file->name);
    return names;
  }

  FileNames take_settled() {
    FileNames names = take_after(1);
    std::ranges::move(take_after(2), std::back_inserter(names));
    return names;
  }

  DataOptions options{.train = {path()}, .follow = true};
  std::vector<std::string> warnings;
  double now = static_cast<double>(std::time(nullptr));
  FolderWatch watch{
      options, {}, [this](const Diagnostic& warning) { warnings.push_back(warning.message); }};
};

}  // namespace

TEST_CASE("a followed file is taken once, when it has stopped growing") {
  WatchedFolder folder;
  folder.write("day-10.csv", "x\n1\n");
  folder.write("day-9.csv", "x\n2\n");
  folder.write("day-11.csv", "x\n3\n");
  CHECK(folder.take_after(0).empty());
  folder.write("day-11.csv", "x\n3\n4\n");

  CHECK(folder.take_after(2) == FileNames{"day-9.csv", "day-10.csv"});
  CHECK(folder.take_after(2) == FileNames{"day-11.csv"});
  CHECK(folder.take_settled().empty());
  CHECK(folder.warnings.empty());
}

TEST_CASE("followed files with temporary names, and empty ones, are passed over") {
  WatchedFolder folder;
  for (const char* name : {"a.csv.tmp", ".a.csv.Xy12", "_a.csv", "a.csv.part", "a.csv._COPYING_",
                           "day.tmp/a.csv", "_temporary/0/a.csv", "_SUCCESS", "a.tmp.csv",
                           "day=2.csv.tmp", "day=2.tmp/a.csv", "day=2/hour=3.csv.part"}) {
    folder.write(name, "x\n1\n");
  }
  folder.write("empty.csv", "");
  folder.write("day=1/part-0.csv", "x\n2\n");
  folder.write("event=file.download/part-0.csv", "x\n3\n");
  CHECK(folder.take_settled() == FileNames{"day=1/part-0.csv", "event=file.download/part-0.csv"});

  std::filesystem::rename(folder.path("a.csv.tmp"), folder.path("a.csv"));
  CHECK(folder.take_settled() == FileNames{"a.csv"});
}

TEST_CASE("a followed file waits while it is open for writing") {
  WatchedFolder folder;
  std::ofstream writer(folder.path("a.csv"));
  writer << "x\n1\n" << std::flush;
  CHECK(folder.take_settled().empty());
  writer.close();
  CHECK(folder.take_settled() == FileNames{"a.csv"});
}

TEST_CASE("a followed file that is cut off waits until it is whole") {
  WatchedFolder folder;
  const std::string text = "x\n1\n2\n3\n";
  const std::map<std::string, std::string> files = {
      {"a.csv", text},
      {"b.csv.gz", gzipped(text)},
      {"c.parquet", "PAR1\x15\x04 rows, footer PAR1"}};
  for (const auto& [name, whole] : files) folder.write(name, whole.substr(0, whole.size() - 3));
  CHECK(folder.take_settled().empty());
  CHECK(folder.take_after(10).empty());
  CHECK(folder.warnings.size() == 3);

  for (const auto& [name, whole] : files) folder.write(name, whole);
  CHECK(folder.take_settled() == FileNames{"a.csv", "b.csv.gz", "c.parquet"});
}

TEST_CASE("a followed table whose first column is named like Parquet's mark is taken") {
  WatchedFolder folder;
  folder.write("a.tsv", "PAR1\tx\n1\t2\n");
  CHECK(folder.take_settled() == FileNames{"a.tsv"});
}

TEST_CASE("a followed file with no last line break is taken in the end, with a warning") {
  WatchedFolder folder;
  folder.write("a.csv", "x\n1");
  CHECK(folder.take_settled().empty());
  CHECK(folder.take_after(60) == FileNames{"a.csv"});
  REQUIRE(folder.warnings.size() == 1);
  CHECK(contains(folder.warnings[0], "`a.csv` has no line break"));
}

TEST_CASE("a followed file that changes is not taken again, and only a real change is warned of") {
  WatchedFolder folder;
  folder.write("a.csv", "x\n1\n");
  REQUIRE(folder.take_settled().size() == 1);
  std::filesystem::last_write_time(folder.path("a.csv"), {});
  CHECK(folder.take_settled().empty());
  CHECK(folder.warnings.empty());

  folder.write("a.csv", "x\n2\n");
  CHECK(folder.take_settled().empty());
  CHECK(folder.warnings ==
        FileNames{"`a.csv` has changed since it was read, and is not read again"});
}

TEST_CASE("a followed file that moves is not taken again, and a copy is") {
  WatchedFolder folder;
  folder.write("a.csv", "x\n1\n");
  REQUIRE(folder.take_settled().size() == 1);
  std::filesystem::rename(folder.path("a.csv"), folder.path("b.csv"));
  CHECK(folder.take_settled().empty());

  folder.write("c.csv", "x\n1\n");
  CHECK(folder.take_settled() == FileNames{"c.csv"});
  CHECK(folder.warnings.size() == 2);
}

TEST_CASE("a followed file that cannot be used is tried again later, and holds up no other") {
  WatchedFolder folder;
  folder.write("a.csv", "x\n1\n");
  folder.write("b.csv", "x\n2\n");
  const auto fail_on_a = [](const SegmentFile& file) {
    if (file.name == "a.csv") throw IoError("the disk is full");
  };
  folder.take_after(0);
  CHECK(folder.take_after(2, fail_on_a) == FileNames{"b.csv"});
  CHECK(folder.take_after(10, fail_on_a).empty());
  CHECK(folder.warnings == FileNames{"passing over `a.csv`: the disk is full"});
  CHECK(folder.take_after(20) == FileNames{"a.csv"});
}

TEST_CASE("a followed file that is written while it is read is not taken as it was") {
  WatchedFolder folder;
  folder.write("a.csv", "x\n1\n");
  folder.take_after(0);
  CHECK(folder.take_after(2, [&](const SegmentFile&) { folder.write("a.csv", "x\n1\n2\n"); })
            .empty());
  CHECK(folder.take_settled() == FileNames{"a.csv"});
}

TEST_CASE("a segment's name leads back to its file, whatever its bytes") {
  const SegmentNames names({.train = {"/data/day-*/*.csv"}});
  CHECK(names.name_of("/data/day-1/\xC3\xA9.csv") == "day-1/\xC3\xA9.csv");
  for (const char* path : {"/data/day-1/\xE9\\\"\n.csv", "/other/a.csv"}) {
    CHECK(names.path_of(names.name_of(path)) == path);
  }
}

}  // namespace edl::test
