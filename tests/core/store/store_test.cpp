#include "core/store/store.h"

#include <filesystem>
#include <fstream>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "tests/data_files/reading.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

/// Its records are 17 bytes each in the store, and their ends 8.
struct NumberedRecords : DataFolder {
  explicit NumberedRecords(int count) {
    std::string text = "x,label\n";
    for (int i = 0; i < count; ++i) text += fmt::format("{}.5,{}\n", i, i % 2);
    write("a.csv", text);
    data = prepare("train = 'a.csv'");
    store = fmt::format(".cache/{}.edl-store", data.train.fingerprint);
  }

  /// In place, so that a process that has the store open sees it too.
  void overwrite(int64_t offset, std::string_view bytes) const {
    std::fstream(path(store), std::ios::in | std::ios::out).seekp(offset) << bytes;
  }

  TrainingData data;
  std::string store;
};

bool are_same_records(const Minibatch& a, const Minibatch& b) {
  return a.dense[0].values == b.dense[0].values && a.labels == b.labels;
}

}  // namespace

TEST_CASE("a fingerprint is the one that stored runs have recorded") {
  NumberedRecords folder(3000);
  CHECK(folder.data.train.fingerprint == "8d750f43657df19637e4f2cf808b6a36");

  Features::Spec spec = folder.data.features.spec();
  spec.inputs[0].column.stores_doubles = false;
  const Features of_floats(spec);
  CHECK(folder.prepare("train = 'a.csv'", &of_floats).train.fingerprint ==
        "7bc6ddb0bf04f3b6bcdbdaad006ed3c0");
}

TEST_CASE("a flipped bit in a store's records, index, checksums or trailer changes no record") {
  NumberedRecords folder(2000);
  const Minibatch expected = folder.load(folder.data);
  const std::string whole = folder.read(folder.store);
  for (int64_t back = 1; back <= std::ssize(whole); back += back < 64 ? 4 : 2503) {
    const int64_t offset = std::ssize(whole) - back;
    INFO("at byte ", offset);
    folder.overwrite(offset, std::string(1, static_cast<char>(whole[offset] ^ 1)));
    CHECK(are_same_records(folder.load(folder.data), expected));
    CHECK((folder.read(folder.store) == whole));
  }
}

TEST_CASE("a store of another length, or with another's content, changes no record") {
  NumberedRecords folder(2000);
  const NumberedRecords other(2001);
  const Minibatch expected = folder.load(folder.data);
  const std::string whole = folder.read(folder.store);
  for (const std::string& bytes : {std::string(), whole.substr(0, whole.size() - 8),
                                   whole.substr(8), whole + whole, other.read(other.store)}) {
    folder.write(folder.store, bytes);
    CHECK(are_same_records(folder.load(folder.data), expected));
  }
}

TEST_CASE("readers of a large store get past a page that is zeroed while they read") {
  NumberedRecords folder(250'000);
  const ReadOptions read{.use = ReadOptions::Use::evaluate, .minibatch_size = 1000};
  const auto open = [&] {
    return open_dataset(folder.data.train, folder.data.features, folder.options, read);
  };
  Minibatch expected;
  open()->load(0, 100, expected);
  const auto first = open();
  const auto second = open();
  Minibatch loaded;
  first->load(0, 0, loaded);

  folder.overwrite(17 * 100'100, std::string(4096, '\0'));

  first->load(0, 100, loaded);
  CHECK(are_same_records(loaded, expected));
  std::filesystem::remove(folder.path("a.csv"));  // The second needs no import of its own.
  second->load(0, 100, loaded);
  CHECK(are_same_records(loaded, expected));
}

TEST_CASE("a damaged store whose files have changed is an error") {
  NumberedRecords folder(2000);
  folder.overwrite(100, "damage");
  folder.write("a.csv", "x,label\n1,0\n2,1\n");
  CHECK(contains(mistake_in([&] { (void)folder.load(folder.data); }),
                 "differs from what the job began with"));
}

TEST_CASE("each side of a split counts its own bad records, under any seed") {
  DataFolder folder;
  std::string text = "x,label\n";
  for (int i = 0; i < 200; ++i) text += i % 3 == 0 ? "1\n" : fmt::format("{},{}\n", i, i % 2);
  folder.write("a.csv", text);
  const std::string keys = "train = 'a.csv'\nvalidation_fraction = 0.3\nmax_bad_records = 99";
  const Features features = folder.prepare(keys).features;
  for (folder.seed = 0; folder.seed < 4; ++folder.seed) {
    const TrainingData data = folder.prepare(keys, &features);
    for (const PreparedData& side : {data.train, data.validation.value()}) {
      CHECK(side.bad_records == std::ssize(folder.load(side, features).skipped));
    }
  }
}

}  // namespace edl::test
