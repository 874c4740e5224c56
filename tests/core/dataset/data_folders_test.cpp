// Folders as Spark, TensorFlow Datasets and publishers of images lay them out.
#include <algorithm>
#include <filesystem>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "tests/data_files/image_writers.h"
#include "tests/data_files/reading.h"
#include "tests/data_files/writers.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

std::string grey_png(char value) { return png_file({2, 2, 1}, std::string(4, value)); }

/// Four images in `set/img/CLASS/`, and the table `set/train.csv` of their paths and labels.
void write_image_table(DataFolder& folder, const std::string& header) {
  std::string table = header + '\n';
  for (int i = 0; i < 4; ++i) {
    const std::string path = fmt::format("img/{}/{}.png", i < 2 ? "cat" : "dog", i);
    folder.write("set/" + path, grey_png(static_cast<char>(10 * i)));
    table += fmt::format("{},{}\n", path, i < 2 ? "cat" : "dog");
  }
  folder.write("set/train.csv", table);
}

std::vector<float> pixels_of(const DataFolder& folder, const TrainingData& data) {
  return folder.load(data).dense.at(0).values;
}

}  // namespace

TEST_CASE("`COLUMN=VALUE` folders give the records that one table with those columns would") {
  DataFolder folder;
  folder.write("whole.csv", "x,label,city,size\n1,a,New York,5\n2,b,New York,\n3,a,Paris,7\n");
  for (const std::string header : {"x,label\n", ""}) {
    folder.write("out/city=New%20York/size=5/part-0.csv", header + "1,a\n");
    folder.write("out/city=New%20York/size=__HIVE_DEFAULT_PARTITION__/part-0.csv",
                 header + "2,b\n");
    folder.write("out/city=Paris/size=7/part-0.csv", header + "3,a\n");
    const std::string keys = header.empty() ? "\ncolumns = ['x', 'label']" : "";
    CHECK(folder.digest("train = 'out'" + keys) == folder.digest("train = 'whole.csv'"));
    const TrainingData data = folder.prepare("train = 'out/*/*/*.csv'" + keys);
    CHECK(folder.prepare_file("out/city=Paris", data.features, ReadOptions::Use::predict).records ==
          1);
  }
}

TEST_CASE("a folder with `=` in its name above all the data is no column") {
  DataFolder folder;
  folder.write("lr=0.1/train.csv", "x,label\n1,a\n2,b\n");
  CHECK(folder.prepare("train = 'lr=0.1'").features.spec().header ==
        std::vector<std::string>{"x", "label"});
}

TEST_CASE("Spark's markers are skipped in silence, and its unfinished attempts with a warning") {
  DataFolder folder;
  folder.write("out/part-0.csv", "x,label\n1,a\n2,b\n");
  for (const char* name :
       {"out/_SUCCESS", "out/._SUCCESS.crc", "out/.part-0.csv.crc", "out/_committed_12"}) {
    folder.write(name, "{}");
  }
  for (const char* keys : {"train = 'out'", "train = 'out/*'"}) {
    CHECK(folder.prepare(keys).train.records == 2);
    CHECK_FALSE(contains(folder.warnings, "stray"));
  }
  folder.write("out/_temporary/0/part-0.csv", "x,label\n1,a\n2,b\n");
  for (const char* keys : {"train = 'out'", "train = 'out/*'", "train = 'out/**/*.csv'"}) {
    CHECK(folder.prepare(keys).train.records == 2);
    CHECK(contains(folder.warnings, "stray"));
  }
}

TEST_CASE("a glob with `**` reads each file that it covers once") {
  DataFolder folder;
  for (const char* name : {"logs/a/1.csv", "logs/a/late/2.csv", "logs/b/spark.csv/3.csv"})
    folder.write(name, "x,label\n1,a\n2,b\n");
  for (const char* glob : {"logs/**", "logs/**/", "logs/*/**", "logs/[ab]**", "logs/**/*",
                           "logs/**/*.csv", "logs/**/**/*.csv", "./logs/**/*/**"}) {
    CAPTURE(glob);
    CHECK(folder.prepare(fmt::format("train = '{}'", glob)).train.records == 6);
  }

  std::filesystem::create_directory_symlink("a", folder.path("logs/latest"));
  for (const char* glob : {"logs", "logs/*", "logs/**", "logs/*/**", "logs/**/*.csv"}) {
    CAPTURE(glob);
    CHECK(folder.prepare(fmt::format("train = '{}'", glob)).train.records == 6);
  }

  for (const char* name : {"cat/1", "cat/2", "dog/1"})
    folder.write(fmt::format("pets/{}.png", name), grey_png(name[4]));
  for (const char* glob : {"pets/**", "pets/*/**", "pets/**/*", "pets/**/*.png"}) {
    CAPTURE(glob);
    const TrainingData data = folder.prepare(fmt::format("train = '{}'", glob));
    CHECK(data.train.records == 3);
    CHECK(data.features.schema().targets[0].classes == std::vector<std::string>{"cat", "dog"});
  }
}

TEST_CASE("a folder of TensorFlow Datasets gives its training and its test split") {
  DataFolder folder;
  const std::string records =
      tfrecord_file({float_feature("x", {1}) + integer_feature("label", {0}),
                     float_feature("x", {2}) + integer_feature("label", {1})});
  for (const char* name : {"train.tfrecord-00000-of-00002", "train.tfrecord-00001-of-00002",
                           "test.tfrecord-00000-of-00001"}) {
    folder.write(std::string("1.0.0/toy-") + name, records);
  }
  for (const char* name : {"dataset_info.json", "features.json", "label.labels.txt"}) {
    folder.write(std::string("1.0.0/") + name, "{\n}\n");
  }
  const TrainingData data = folder.prepare("train = '1.0.0'");
  CHECK(data.train.records == 4);
  CHECK(data.validation.value().records == 2);
  CHECK(folder.prepare("train = '1.0.0/*'").train.records == 6);
}

TEST_CASE("a folder with `train/` and `val/` trains on the one and validates on the other") {
  DataFolder folder;
  for (const char* name :
       {"train/cat/1", "train/cat/2", "train/dog/1", "train/dog/2", "val/cat/1", "test/1"}) {
    folder.write(fmt::format("set/{}.png", name), grey_png(name[6]));
  }
  const TrainingData data = folder.prepare("train = 'set'");
  CHECK(data.features.schema().targets.front().classes == std::vector<std::string>{"cat", "dog"});
  CHECK(data.train.records == 4);
  CHECK(data.validation.value().records == 1);
  CHECK(folder.prepare("train = 'set'\nvalidation_fraction = 0.25").train.records == 3);
}

TEST_CASE("`train` is a class beside other vehicles") {
  DataFolder folder;
  folder.write("set/train/old/1.png", grey_png('a'));
  folder.write("set/car/old/1.png", grey_png('b'));
  CHECK(folder.prepare("train = 'set'").features.schema().targets.front().classes ==
        std::vector<std::string>{"car", "train"});
}

TEST_CASE("a folder may mix all the image formats") {
  DataFolder folder;
  const std::string colour(12, 'a');
  folder.write("set/a/1.webp", webp_file({2, 2, 3}, colour));
  folder.write("set/a/2.BMP", bmp_file({2, 2, 3}, colour));
  folder.write("set/b/3.gif", gif_file({2, 2, 1}, "aaaa"));
  folder.write("set/b/4.tif", tiff_file({2, 2, 1}, "aaaa"));
  CHECK(pixels_of(folder, folder.prepare("train = 'set'")) ==
        std::vector<float>(16, 'a' * (1.0F / 255)));
}

TEST_CASE("images of 16 bits are scaled by the bits that they use, whether small or large") {
  for (const int32_t side : {2, 100}) {
    DataFolder folder;
    const auto write = [&](const char* name, uint16_t value) {
      folder.write(name,
                   tiff_file({side, side, 1}, bytes_of(std::vector(size_t{1} * side * side, value)),
                             {.bits = 16}));
    };
    write("set/a/1.tif", 3);
    write("set/b/1.tif", 3000);
    const std::vector<float> pixels = pixels_of(folder, folder.prepare("train = 'set'"));
    CHECK(pixels.front() * 4095 == doctest::Approx(3));
    CHECK(pixels.back() * 4095 == doctest::Approx(3000));
  }
}

TEST_CASE("an image is turned upright, unless the stored features say otherwise") {
  for (const int32_t side : {2, 200}) {
    DataFolder folder;
    const std::string file =
        png_file({side, side, 1}, '\xFF' + std::string((side * side) - 1, '\0'));
    folder.write("set/a/1.png", with_orientation(file, 3));
    folder.write("set/b/1.png", file);
    const TrainingData data = folder.prepare("train = 'set'");
    CHECK(pixels_of(folder, data).front() == 0);
    Features::Spec spec = data.features.spec();
    spec.inputs[0].column.is_upright_at_full_depth = false;
    const Features as_stored(spec);
    CHECK(pixels_of(folder, folder.prepare("train = 'set'", &as_stored)).front() == 1);
  }
}

TEST_CASE("a table of images' paths gives what the folder of those images does") {
  DataFolder folder;
  for (const char* header : {"image,label", "file,label", "Path,label"}) {
    write_image_table(folder, header);
    CHECK(folder.digest("train = 'set/train.csv'") == folder.digest("train = 'set/img'"));
  }
  folder.write("set/new.jsonl", R"({"p": "img\\cat\\0.png"})");
  const TrainingData data = folder.prepare("train = 'set/train.csv'");
  CHECK(folder.prepare_file("set/img/cat", data.features, ReadOptions::Use::predict).records == 2);
  CHECK(folder.prepare_file("set/new.jsonl", data.features, ReadOptions::Use::predict).records ==
        1);
}

TEST_CASE(
    "`data.image.column` names paths that have no ending, and a stated role keeps paths as text") {
  DataFolder folder;
  folder.write("a", grey_png('a'));
  folder.write("b.png", grey_png('b'));
  folder.write("two.csv", "thumb,full,label\nb.png,a,x\nb.png,a,y\n");
  const auto first_pixel = [&](const std::string& keys) {
    return pixels_of(folder, folder.prepare("train = 'two.csv'\n" + keys)).front() * 255;
  };
  CHECK(first_pixel("") == doctest::Approx('b'));
  CHECK(first_pixel("image.column = 'full'") == doctest::Approx('a'));
  const TrainingData text = folder.prepare("train = 'two.csv'\ncategorical = ['thumb', 'full']");
  CHECK(text.features.spec().image.shape.empty());
  CHECK(folder.prepare("train = 'two.csv'", &text.features).train.fingerprint ==
        text.train.fingerprint);
  CHECK(contains(mistake_in([&] { first_pixel("image.column = 'ful'"); }), "did you mean `full`"));
}

TEST_CASE("a changed or missing image is noticed, though the table that names it is the same") {
  DataFolder folder;
  write_image_table(folder, "image,label");
  const std::string keys = "train = 'set/train.csv'";
  CHECK(pixels_of(folder, folder.prepare(keys)).front() == 0);
  folder.write("set/img/cat/0.png", grey_png('\xFF'));
  CHECK(pixels_of(folder, folder.prepare(keys)).front() == 1);
  std::filesystem::remove(folder.path("set/img/dog/2.png"));
  const std::string refusal = mistake_in([&] { folder.prepare(keys); });
  CHECK(contains(refusal, "no image at `img/dog/2.png`"));
  CHECK(contains(refusal, "train.csv:4"));
}

}  // namespace edl::test
