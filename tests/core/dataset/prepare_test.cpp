#include "core/dataset/prepare.h"

#include <algorithm>
#include <filesystem>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "core/base/random.h"
#include "core/formats/paths.h"
#include "core/import/scan.h"
#include "core/store/cache.h"
#include "tests/data_files/reading.h"
#include "tests/data_files/writers.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

std::string refusal(DataFolder& folder, const std::string& keys) {
  return mistake_in([&] { folder.prepare(keys); });
}

/// A table that spans several chunks.
std::string long_table() {
  std::string text = "x,late,colour,padding,label\n";
  const RandomKey key(1);
  for (int i = 0; i < 70'000; ++i) {
    text += fmt::format("{},{},c{},{:<20},{}\n", key.normal(i), i < 60'000 ? "1" : "word",
                        key.below(i, 500), "", i % 2);
  }
  return text;
}

size_t stores_in_cache(const DataFolder& folder) {
  return std::ranges::count_if(names_in_folder(folder.path(".cache")),
                               [](const std::string& name) { return name.ends_with("store"); });
}

}  // namespace

TEST_CASE("synthetic data has each model's shape and touches no file") {
  DataFolder folder;
  const std::string keys = "train = 'synthetic:50'\nvalidation = 'synthetic:50'";
  TrainingData data = folder.prepare(keys);
  CHECK(folder.load(data).ids.size() == 26);
  CHECK(folder.load(data).dense[0].shape == Shape{13});
  CHECK(folder.load(data).dense[0].values !=
        folder.load(data.validation.value(), data.features).dense[0].values);

  folder.needs = {.synthetic_kind = ModelNeeds::Sample::images, .image_shape = {32, 32, 3}};
  data = folder.prepare(keys);
  CHECK(folder.load(data).dense[0].values.size() == 50 * 32 * 32 * 3);
  CHECK(data.features.schema().targets.front().classes.size() == 10);

  folder.needs = {
      .synthetic_kind = ModelNeeds::Sample::ids, .takes_ids = true, .id_count = 4, .id_limit = 9};
  const Minibatch ids = folder.load(folder.prepare(keys));
  REQUIRE(ids.ids.size() == 4);
  CHECK(std::ranges::max(ids.ids[3].values) < 9);
  CHECK_FALSE(path_exists(folder.path(".cache")));
  CHECK(contains(refusal(folder, "train = 'synthetic:0'"), "no usable number"));
}

TEST_CASE("synthetic data for a line is y = 2x + 1") {
  DataFolder folder;
  folder.needs = {.synthetic_kind = ModelNeeds::Sample::line};
  const TrainingData data = folder.prepare("train = 'synthetic:5'");
  const Minibatch records = folder.load(data);
  const Feature& input = data.features.spec().inputs[0];
  const Schema& schema = data.features.schema();
  const float x = input.mean + (input.scale * records.dense[0].values[3]);
  CHECK(schema.targets.front().label_mean +
            (schema.targets.front().label_scale * records.labels[3]) ==
        doctest::Approx((2 * x) + 1));
}

TEST_CASE("threads, files and a role that changes late in the file change no bit") {
  DataFolder one;
  DataFolder many;
  const std::string text = long_table();
  const size_t cut = text.find('\n', text.size() / 3) + 1;
  one.write("all.csv", text);
  many.write("parts/part-2.csv", text.substr(0, cut));
  many.write("parts/part-10.csv.zst",
             zstd_compressed(text.substr(0, text.find('\n') + 1) + text.substr(cut)));
  one.threads = 1;
  many.threads = 3;
  const std::string split = "\nvalidation_fraction = 0.05";
  CHECK(one.digest("train = 'all.csv'" + split) == many.digest("train = 'parts'" + split));
  const TrainingData data = one.prepare("train = 'all.csv'" + split);
  CHECK(contains(data.features.summary(), "categorical: colour (500), late (2)"));
  CHECK(data.train.fingerprint ==
        many.prepare("train = 'parts/**/*.csv*'" + split).train.fingerprint);
}

TEST_CASE("a second fit uses the last pass again, unless the files are read otherwise") {
  std::string text = "x,colour,label\n";
  for (int i = 0; i < 200; ++i)
    text += fmt::format("{}.5,c{},{}\n", i % 31, i % 7, i == 9 ? "" : std::to_string(i % 2));
  DataFolder reusing;
  reusing.last_scan = std::make_shared<LastScan>();
  reusing.write("a.csv", text);
  const auto reads_again = [&](const std::string& more_keys) {
    const std::string keys = "train = 'a.csv'\nmax_bad_records = 1\n" + more_keys;
    DataFolder fresh;
    fresh.write("a.csv", text);
    CHECK(reusing.digest(keys) == fresh.digest(keys));
    CHECK(contains(reusing.warnings, "a.csv:11"));
    return reusing.reading_calls > 0;
  };
  CHECK(reads_again(""));
  CHECK_FALSE(reads_again("validation_fraction = 0.2"));
  CHECK_FALSE(reads_again("task = 'binary'"));
  CHECK(reads_again("task = 'regression'"));
  CHECK(reads_again("missing_values = ['c3']"));

  std::filesystem::remove_all(reusing.path(".cache"));
  CHECK(reads_again("missing_values = ['c3']"));
  text += "99.5,c9,1\n";
  reusing.write("a.csv", text);
  CHECK(reads_again("missing_values = ['c3']"));
}

TEST_CASE("the first bad record is the one that is named, on any number of threads") {
  DataFolder folder;
  folder.threads = 3;
  folder.write("a.csv", long_table() + "1,2\n" + long_table() + "3\n");
  CHECK(contains(refusal(folder, "train = 'a.csv'"), "a.csv:70002"));
}

TEST_CASE("bad records are skipped in place, each reported, up to the limit") {
  DataFolder folder;
  folder.write("a.csv", "x,label\n1,a\noops,b\n3,\n4,b\n");
  const std::string keys = "train = 'a.csv'\nnumeric = 'x'\nmax_bad_records = ";
  const std::string error = refusal(folder, keys + "0");
  CHECK(contains(error, "`x` holds `oops`"));
  CHECK(contains(error, "a.csv:3"));
  CHECK(contains(refusal(folder, keys + "1"), "more than the 1 bad record"));

  for (int visit = 0; visit < 2; ++visit) {
    const TrainingData data = folder.prepare(keys + "2");
    CHECK(data.train.records == 4);
    CHECK(data.train.bad_records == 2);
    CHECK(folder.load(data).skipped == std::vector<int64_t>{1, 2});
    CHECK(folder.load(data).labels == std::vector<float>{0, 1});
    CHECK(contains(folder.warnings, "a.csv:3"));
    CHECK(contains(folder.warnings, "a.csv:4"));
  }
}

TEST_CASE("data that is missing, empty or lacks a column is named") {
  DataFolder folder;
  folder.write("train.csv", "x,y,label\n1,2,a\n2,3,b\n");
  folder.write("short.csv", "x,label\n1,a\n");
  folder.write("empty.csv", "");
  folder.write("header.csv", "x,label\n");
  folder.write("other.jsonl", R"({"z": 1, "label": "a"})");
  CHECK(contains(refusal(folder, "train = 'trian.csv'"), "did you mean `train.csv`?"));
  CHECK(contains(refusal(folder, "train = '*.tsv'"), "no file matches"));
  CHECK(contains(refusal(folder, "train = 'empty.csv'"), "holds no records"));
  CHECK(contains(refusal(folder, "train = 'header.csv'"), "holds no records"));
  CHECK(contains(refusal(folder, "train = 'train.csv'\nlabel = 'lable'"), "did you mean `label`?"));
  CHECK(contains(refusal(folder, "train = ['train.csv', 'short.csv']"), "no column `y`"));
  CHECK(contains(refusal(folder, "train = 'train.csv'\nvalidation = 'other.jsonl'"),
                 "no record has"));
  CHECK(contains(refusal(folder, "train = '/dev/null'"), "not a plain file"));
}

TEST_CASE("weights that are all zero are an error, in training and in validation data") {
  DataFolder folder;
  folder.write("zero.csv", "x,w,label\n1,0,a\n2,0.0,b\n3,5,\n");
  folder.write("some.csv", "x,w,label\n1,0,a\n2,1,b\n");
  folder.write("none.csv", "x,label\n1,a\n");
  const std::string keys = "weight = 'w'\nmax_bad_records = 1\ntrain = ";
  const std::string error = "zero.csv` has the weight 0";
  const Features fitted = folder.prepare(keys + "'some.csv'\nvalidation = 'none.csv'").features;

  CHECK(contains(refusal(folder, keys + "'zero.csv'"), error));
  CHECK(contains(refusal(folder, keys + "'some.csv'\nvalidation = 'zero.csv'"), error));
  CHECK(contains(mistake_in([&] { folder.prepare(keys + "'zero.csv'", &fitted); }), error));
}

TEST_CASE("a split that leaves one side with no weight is an error") {
  DataFolder folder;
  folder.write("a.csv", "x,w,label\n1,0,a\n2,1,b\n3,0,a\n4,0,b\n");
  std::string errors;
  for (folder.seed = 0; folder.seed < 8; ++folder.seed) {
    errors += refusal(folder, "train = 'a.csv'\nweight = 'w'\nvalidation_fraction = 0.5");
  }
  CHECK_FALSE(contains(errors, "no error"));
  CHECK(contains(errors, "that is held out has the weight 0"));
  CHECK(contains(errors, "that is left for training has the weight 0"));
}

TEST_CASE("a vocabulary or a set of classes is told of the limit that it broke") {
  DataFolder folder;
  std::string long_values = "a,label\n";
  for (int i = 0; i < 660; ++i) long_values += fmt::format("v{:0>100000},{}\n", i, i % 2);
  folder.write("long.csv", long_values);
  std::string many_values = "x,label\n";
  for (int i = 0; i <= 100'000; ++i) many_values += fmt::format("1,v{}\n", i);
  folder.write("many.csv", many_values);

  CHECK(contains(refusal(folder, "train = 'long.csv'\ncategorical = 'a'"), "65.0 MB of text"));
  CHECK(contains(refusal(folder, "train = 'long.csv'\nlabel = 'a'"), "7.4 MB of text"));
  CHECK(contains(refusal(folder, "train = 'many.csv'"), "limit of 100,000 values"));
}

TEST_CASE("a binary file's categories are UTF-8 or in the job's encoding, and its ids any bytes") {
  DataFolder folder;
  folder.write(
      "a.tfrecord",
      tfrecord_file({bytes_feature("id", {"\xFF"}) + bytes_feature("label", {"\xE4\xE0"}),
                     bytes_feature("id", {"\xFE"}) + bytes_feature("label", {"\xED\xE5\xF2"})}));
  const std::string keys = "train = 'a.tfrecord'\nids = 'id'";
  CHECK(contains(refusal(folder, keys), "`\\xe4\\xe0` is not UTF-8"));
  CHECK(folder.prepare(keys + "\nencoding = 'cp1251'").features.schema().targets.front().classes ==
        std::vector<std::string>{"да", "нет"});
}

TEST_CASE("a folder of both training and test files is refused, and a glob reads them all") {
  DataFolder folder;
  for (const char* name : {"both/train.csv", "both/test.csv", "one/train.csv", "one/test.py"}) {
    folder.write(name, "x,label\n1,a\n2,b\n");
  }
  CHECK(contains(refusal(folder, "train = 'both'"), "both/*` reads them all"));
  CHECK(contains(refusal(folder, "train = 'one'\nvalidation = 'both'"), "training and test data"));
  CHECK(folder.prepare("train = 'both/*'").train.records == 4);
  CHECK(folder.prepare("train = 'one'").train.records == 2);
}

TEST_CASE("prediction needs no label, and gives the key back as written") {
  DataFolder folder;
  folder.write("train.csv", "id,x,label\n1,1,a\n2,2,b\n");
  folder.write("new.csv", "X,ID\n1,00012345678901234567890\nbad,-7\n");
  const TrainingData data = folder.prepare("train = 'train.csv'\nkey = 'id'\nmax_bad_records = 1");
  const Features features = Features::from_json(data.features.to_json());
  const auto use = ReadOptions::Use::predict;
  const Minibatch records =
      folder.load(folder.prepare_file("new.csv", features, use), features, use);
  CHECK(records.keys == std::vector<std::string>{"00012345678901234567890", "-7"});
  CHECK(records.dense[0].values == std::vector<float>{-1});
  CHECK(records.labels.empty());
}

TEST_CASE("the cache serves a second job and a resume, and sees a file change") {
  DataFolder folder;
  folder.write("data/a.csv", "x,label\n1,a\n2,b\n");
  const std::string keys = "train = 'data/a.csv'";
  const TrainingData first = folder.prepare(keys);
  CHECK(folder.progress_calls > 0);
  CHECK(names_in_folder(folder.path("data")).size() == 1);
  CHECK(folder.prepare(keys).train.fingerprint == first.train.fingerprint);
  CHECK(folder.progress_calls == 0);
  CHECK(folder.prepare(keys, &first.features).train.fingerprint == first.train.fingerprint);
  CHECK(folder.progress_calls == 0);

  folder.write("data/a.csv", "x,label\n1,a\n3,b\n");
  CHECK(folder.prepare(keys).train.fingerprint != first.train.fingerprint);
}

TEST_CASE("a cache that was emptied or damaged is made again, unless the data changed") {
  DataFolder folder;
  folder.write("a.csv", "x,c,label\n1,u,a\n2,v,b\n3,u,b\n");
  const std::string keys = "train = 'a.csv'\nvalidation_fraction = 0.3";
  const TrainingData data = folder.prepare(keys);
  for (const std::string& name : names_in_folder(folder.path(".cache"))) {
    folder.write(".cache/" + name, "damaged beyond any use");
  }
  CHECK(folder.load(data.validation.value(), data.features).records == 1);
  CHECK(folder.prepare(keys).train.fingerprint == data.train.fingerprint);

  std::filesystem::remove_all(folder.path(".cache"));
  folder.write("a.csv", "x,c,label\n1,u,a\n2,v,b\n4,u,b\n");
  CHECK(contains(mistake_in([&] { (void)folder.load(data); }),
                 "differs from what the job began with"));
}

TEST_CASE("a cache that cannot be written is named, with the way out") {
  DataFolder folder;
  folder.write("a.csv", "x,label\n1,a\n2,b\n");
  folder.write(".cache", "a file in its place");
  CHECK(contains(refusal(folder, "train = 'a.csv'"), "EDL_CACHE_DIR"));
}

TEST_CASE("sweeping the cache spares what is open, and what is not its own") {
  DataFolder folder;
  folder.write("a.csv", "x,label\n1,a\n2,b\n");
  folder.write("b.csv", "x,label\n5,a\n6,b\n");
  folder.write(".cache/unfinished-killed.edl", "left by a kill");
  folder.write(".cache/notes.txt", "someone else's");
  folder.prepare("train = 'a.csv'");
  const TrainingData data = folder.prepare("train = 'b.csv'");
  const auto dataset = open_dataset(data.train, data.features, folder.options, {});
  CHECK(stores_in_cache(folder) == 2);

  sweep_cache(folder.path(".cache"), {.bytes = 0, .safe_seconds = -1});
  CHECK(stores_in_cache(folder) == 1);
  CHECK(names_in_folder(folder.path(".cache")).size() == 2);
  CHECK(path_exists(folder.path(".cache/notes.txt")));
}

TEST_CASE("a job that gives up during the pass leaves nothing in the cache") {
  DataFolder folder;
  folder.write("a.csv", long_table());
  PrepareContext context = folder.context();
  context.progress = [](std::string_view, int64_t, int64_t) { throw IoError("stopped"); };
  CHECK_THROWS_AS(
      prepare_training({.train = {folder.path("a.csv")}}, folder.needs, nullptr, context), IoError);
  CHECK(names_in_folder(folder.path(".cache")).empty());
}

}  // namespace edl::test
