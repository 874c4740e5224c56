#include <algorithm>
#include <set>

#include <doctest/doctest.h>

#include "core/features/resize.h"
#include "tests/data_files/reading.h"
#include "tests/data_files/writers.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

std::vector<float> resized(const std::vector<float>& image, ImageSize from, ImageSize to,
                           std::string_view mode) {
  std::vector<float> result(to.value_count());
  Resizer(to, mode).resize(image, from, result);
  return result;
}

std::string flat_png(ImageSize size, char value) {
  return png_file(size, std::string(size.value_count(), value));
}

}  // namespace

TEST_CASE("resizing crops, pads, stretches and converts colour") {
  using Pixels = std::vector<float>;
  CHECK(resized({1, 2, 3, 4}, {1, 4, 1}, {1, 2, 1}, "crop") == Pixels{2, 3});
  CHECK(resized({1, 2}, {1, 2, 1}, {1, 4, 1}, "pad") == Pixels{0, 1, 2, 0});
  CHECK(resized({0, 4}, {1, 2, 1}, {1, 4, 1}, "stretch") == Pixels{0, 1, 3, 4});
  CHECK(resized({0, 4, 8, 12}, {2, 2, 1}, {1, 1, 3}, "crop") == Pixels{6, 6, 6});
  CHECK(resized({0, 1, 0}, {1, 1, 3}, {1, 1, 1}, "crop") == Pixels{0.587F});
}

TEST_CASE("a folder of mixed images is fitted to the model, and its stray files are skipped") {
  DataFolder folder;
  folder.needs.image_shape = {4, 4, 3};
  folder.write("set/cat/large.JPG", jpeg_file({200, 300, 1}, std::string(60'000, '\x33')));
  folder.write("set/cat/misnamed.jpg", flat_png({2, 2, 3}, '\x33'));
  folder.write("set/dog/a.png", flat_png({4, 4, 1}, '\x33'));
  folder.write("set/dog/notes.txt", "not an image");
  const TrainingData data = folder.prepare("train = 'set'\n[data.image]\nmean = 0.1\nstd = 0.05");
  const Minibatch records = folder.load(data);
  CHECK(records.labels == std::vector<float>{0, 0, 1});
  CHECK(records.dense[0].values.size() == 3 * 48);
  CHECK(std::ranges::min(records.dense[0].values) == doctest::Approx(2));
  CHECK(std::ranges::max(records.dense[0].values) == doctest::Approx(2));
  CHECK(contains(folder.warnings, "1 stray file among the data: `dog/notes.txt`"));
}

TEST_CASE("a truncated image is a bad record, found before training") {
  DataFolder folder;
  const std::string image = flat_png({9, 9, 3}, 'x');
  folder.write("set/a/1.png", image);
  folder.write("set/b/1.png", image);
  folder.write("set/b/2.png", image.substr(0, 50));
  CHECK(contains(mistake_in([&] { folder.prepare("train = 'set'"); }), "set/b/2.png"));
  CHECK(folder.load(folder.prepare("train = 'set'\nmax_bad_records = 1")).skipped.size() == 1);
}

TEST_CASE("an image's label far above the others is out of range, unless the job states the task") {
  DataFolder folder;
  folder.write("x-images.idx", idx_file({5, 1, 1}, "abcde"));
  folder.write("x-labels.idx", idx_file({5}, {"\0\1\2\77\1", 5}));
  const std::string keys = "train = 'x-images.idx'\n";
  CHECK(contains(mistake_in([&] { folder.prepare(keys); }),
                 "record 4: the label `63` is out of range"));
  CHECK(folder.prepare(keys + "max_bad_records = 1")
            .features.schema()
            .targets.front()
            .classes.size() == 3);
  CHECK(folder.prepare(keys + "task = 'multiclass'")
            .features.schema()
            .targets.front()
            .classes.size() == 4);
}

TEST_CASE("an image in a tf.Example may be encoded, bare bytes or numbers") {
  DataFolder folder;
  folder.needs.image_shape = {8, 8, 1};
  std::string pixels(64, '\0');
  pixels[9] = '\x7F';
  std::set<std::string> digests;
  for (const std::string& image :
       {bytes_feature("img", {png_file({8, 8, 1}, pixels)}), bytes_feature("img", {pixels}),
        float_feature("img", {pixels.begin(), pixels.end()}),
        integer_feature("img", {pixels.begin(), pixels.end()})}) {
    const std::string rest = image + integer_feature("height", {8});
    folder.write("a", tfrecord_file({rest + integer_feature("label", {0}),
                                     rest + integer_feature("label", {1})}));
    digests.insert(folder.digest("train = 'a'"));
  }
  CHECK(digests.size() == 1);
}

TEST_CASE("augmentation is a function of the seed and the position, and only training has it") {
  DataFolder folder;
  std::string pixels;
  for (int i = 0; i < 2 * 100 * 100; ++i) pixels += static_cast<char>(i % 251);
  folder.write("x-images.idx", idx_file({2, 100, 100}, pixels));
  folder.write("x-labels.idx", idx_file({2}, "\1\2"));
  const std::string keys = "train = 'x-images.idx'\nshuffle = false\n";
  const std::vector<float> plain = folder.load(folder.prepare(keys)).dense[0].values;
  const TrainingData data = folder.prepare(keys + "image.augment = ['flip', 'crop']");
  CHECK(folder.load(data).dense[0].values == plain);

  const auto dataset = open_dataset(data.train, data.features, folder.options, {});
  const auto pixels_of_pass = [&](int64_t pass) {
    Minibatch minibatch;
    dataset->load(pass, 0, minibatch);
    return minibatch.dense[0].values;
  };
  const std::vector<float> first = pixels_of_pass(0);
  CHECK(first != plain);
  dataset->prefetch(0, 0);
  CHECK(pixels_of_pass(1) != first);
  CHECK(pixels_of_pass(0) == first);
}

}  // namespace edl::test
