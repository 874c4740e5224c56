#include <doctest/doctest.h>

#include "core/base/crc32c.h"
#include "core/base/file_system.h"
#include "core/formats/format.h"
#include "core/formats/image_codec.h"
#include "core/schema/limits.h"
#include "tests/data_files/reading.h"
#include "tests/data_files/writers.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

std::vector<std::string> three_examples() {
  return {float_feature("x", {1.5F, 2}) + integer_feature("id", {-9'007'199'254'740'993}),
          bytes_feature("tags", {"a", "b"}), float_feature("x", {3}) + float_feature("y", {})};
}

std::vector<ReadRecord> three_examples_read() {
  return {{{"x", "1.5+2"}, {"id", "-9007199254740993"}}, {{"tags", "a+b"}}, {{"x", "3"}}};
}

std::vector<uint8_t> first_pixel_of(const std::string& file) {
  DecodedImage image;
  REQUIRE(decode_image(file, 0, image, /*as_displayed=*/false));
  image.pixels.resize(image.size.channels);
  return image.pixels;
}

std::string repeated_bytes(std::string_view part, int count) {
  std::string whole;
  for (int i = 0; i < count; ++i) whole += part;
  return whole;
}

}  // namespace

TEST_CASE("the job's key offers every format of the table") {
  DataFolder folder;
  for (const Format* format : all_formats()) {
    const std::string keys = "train = 'synthetic:1'\nformat = '" + std::string(format->name) + "'";
    CHECK(folder.prepare(keys).train.records == 1);
  }
}

TEST_CASE("the masked CRC-32C has its published value") {
  CHECK(masked_crc32c("123456789") == 0xC78AB0E5);
}

TEST_CASE("binary files give the same records wherever a chunk ends") {
  const std::string cifar = std::string(1, '\3') + std::string(3072, 'x');
  for (const std::string& file :
       {tfrecord_file(three_examples()), idx_file({3, 2, 2}, "abcdefghijkl"),
        npy_file("<i2", {3, 2}, "abcdefghijkl"), npy_file("<i2", {3, 2}, "abcdefghijkl", true),
        repeated_bytes(cifar, 3)}) {
    ReaderOptions options{.format = file.starts_with(cifar) ? "cifar" : ""};
    const std::vector<ReadRecord> expected = read_records(file, options);
    REQUIRE(expected.size() == 3);
    for (options.chunk_bytes = 1; options.chunk_bytes <= file.size(); ++options.chunk_bytes) {
      REQUIRE(read_records(file, options) == expected);
    }
  }
}

TEST_CASE("TFRecord and each kind of RecordIO give a tf.Example's values") {
  CHECK(read_records(gzipped(tfrecord_file(three_examples()))) == three_examples_read());
  using enum RecordioCompressor;
  for (const RecordioCompressor compressor : {none, snappy, gzip}) {
    CHECK(read_records(recordio_chunk(three_examples(), compressor)) == three_examples_read());
  }
}

// pyrecordio 0.0.7's writer made the file, from the examples that the loop describes.
TEST_CASE("a RecordIO file from ElasticDL's own library is read") {
  std::vector<ReadRecord> expected(8);
  for (size_t i = 0; i < expected.size(); ++i) {
    expected[i] = {{"x", std::to_string(i) + ".5"}, {"label", i % 2 == 0 ? "no" : "yes"}};
  }
  CHECK(read_records(make_disk_file_system()->read_text("tests/data_files/pyrecordio.recordio")) ==
        expected);
}

TEST_CASE("a RecordIO record over the limit is told of it, and costs no other record") {
  const std::vector<ReadRecord> records = read_records(recordio_chunk(
      {std::string(max_record_bytes + 1, 'x'), three_examples()[0]}, RecordioCompressor::none));
  CHECK(records.at(0).at("bad") == "1: the record is larger than the limit of 64 MiB");
  CHECK(records.at(1) == three_examples_read()[0]);
}

TEST_CASE("a damaged TFRecord or RecordIO chunk costs only its own records") {
  std::string file = tfrecord_file(three_examples());
  file[14] = '\x7F';
  file.pop_back();
  std::vector<ReadRecord> records = read_records(file);
  CHECK(records[0].at("bad") == "1: the record does not match its checksum");
  CHECK(records[1].at("tags") == "a+b");
  CHECK(records[2].at("bad").starts_with("3: the file is truncated"));

  const std::string chunk = recordio_chunk(three_examples(), RecordioCompressor::snappy);
  file = chunk + chunk;
  file[30] = '\x7F';
  records = read_records(file);
  CHECK(contains(records[2].at("bad"), "fails its checksum"));
  CHECK(records[5].at("x") == "3");
}

TEST_CASE("NumPy's types and both of its orders are read") {
  const auto second_record = [](const std::string& file) { return read_records(file).at(1); };
  const ReadRecord expected = {{"column_0", "3"}, {"column_1", "-4"}};
  CHECK(second_record(npy_file("<f4", {2, 2}, bytes_of<float>({1, 2, 3, -4}))) == expected);
  CHECK(second_record(npy_file("<f8", {2, 2}, bytes_of<double>({1, 3, 2, -4}), true)) == expected);
  CHECK(second_record(npy_file("<i8", {2, 2}, bytes_of<int64_t>({1, 2, 3, -4}))) == expected);
  CHECK(second_record(npy_file("<f2", {2, 2}, bytes_of<uint16_t>({0, 0, 0x4200, 0xC400}))) ==
        expected);
  CHECK(second_record(npy_file(">i2", {2, 2}, bytes_of<uint16_t>({0, 0, 0x0300, 0xFCFF}))) ==
        expected);
  CHECK(
      second_record(npy_file("<U2", {2}, bytes_of<uint32_t>({'a', 'b', 0xE9, 0}))).at("column_0") ==
      "é");
  CHECK(contains(mistake_in([] { read_records(npy_file("|O", {2}, "")); }), "not a plain number"));
}

TEST_CASE("an array that is shorter, longer or larger than it may be is refused") {
  const auto refusal = [](const std::string& file) {
    return mistake_in([&] { read_records(file); });
  };
  CHECK(contains(refusal(idx_file({3, 2, 2}, "abcdefghi")),
                 "truncated: its header promises 3 records"));
  CHECK(contains(refusal(idx_file({3, 2, 2}, "").substr(0, 9)), "truncated"));
  CHECK(contains(refusal(idx_file({1, 2, 2}, "abcde")), "goes on at byte 20"));
  CHECK(contains(refusal(idx_file({1, 1 << 30, 1 << 30}, "a")), "limit of 64 MiB"));
}

TEST_CASE("a file that expands without bound is refused") {
  const std::string frame = zstd_compressed(std::string(16 << 20, '\n'));
  const std::string bomb = repeated_bytes(frame, 100);
  Input input = Input::of_bytes("bomb", bomb);
  const auto drain = [&] {
    while (!input.peek(1).empty()) input.skip(input.peek(1 << 20).size());
  };
  CHECK(contains(mistake_in(drain), "expands more than 1,000 times"));
}

TEST_CASE("grey, alpha, 16-bit and CMYK images become grey or RGB") {
  using Pixel = std::vector<uint8_t>;
  using namespace std::string_view_literals;
  CHECK(first_pixel_of(png_file({1, 1, 1}, "\x80\x80", 16)) == Pixel{128});
  CHECK(first_pixel_of(png_file({1, 1, 2}, "\x10\0"sv)) == Pixel{255});
  CHECK(first_pixel_of(png_file({1, 1, 4}, "\x01\x02\x03\xFF")) == Pixel{1, 2, 3});
  CHECK(first_pixel_of(jpeg_file({8, 8, 1}, std::string(64, '\x40'))) == Pixel{64});
  CHECK(first_pixel_of(jpeg_file({8, 8, 4}, repeated_bytes("\xFF\0\xFF\x80"sv, 64))) ==
        Pixel{128, 0, 128});
}

TEST_CASE("a truncated or enormous image is not decoded") {
  const std::string pixels = repeated_bytes("noise, of a kind", 64 * 4);
  DecodedImage image;
  for (const std::string& file : {jpeg_file({64, 64, 1}, pixels), png_file({64, 64, 1}, pixels)}) {
    CHECK(decode_image(file, 0, image));
    CHECK_FALSE(decode_image(file.substr(0, file.size() * 2 / 3), 0, image));
  }
  std::string file = jpeg_file({64, 64, 1}, pixels);
  file.replace(file.find("\xFF\xC0") + 5, 4, "\xF0\xF0\xF0\xF0");
  CHECK_FALSE(decode_image(file, 0, image));
  CHECK(contains(image.problem, "limit of 64,000,000"));
}

}  // namespace edl::test
