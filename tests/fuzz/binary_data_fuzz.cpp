// IDX, NumPy, CIFAR, TFRecord, RecordIO, tf.Example and images. The first byte picks the reader,
// and may wrap the rest in a valid frame, since a mutation seldom passes a checksum.
#include "core/formats/image_codec.h"
#include "tests/data_files/image_writers.h"
#include "tests/data_files/reading.h"
#include "tests/data_files/writers.h"
#include "tests/fuzz/fuzz_target.h"

namespace edl::fuzz {

std::vector<std::string> seeds() {
  using namespace test;
  const std::string example =
      float_feature("x", {1, 2}) + integer_feature("y", {-1}) + bytes_feature("z", {"a"});
  const std::string chunk = recordio_chunk({example}, RecordioCompressor::snappy);
  const std::string pixels(192, 'p');
  std::vector<std::string> all;
  const auto add = [&](char way, const std::string& bytes) { all.push_back(way + bytes); };
  add('f', idx_file({2, 2, 3}, "abcdefghijkl"));
  add('f', npy_file("<f2", {1, 3, 1, 2}, "abcdefghijkl", true));
  add('f', npy_file("<U1", {3}, "abcdefghijkl"));
  add('f', tfrecord_file({example, example}));
  add('f', chunk + recordio_chunk({example}, RecordioCompressor::gzip));
  add('c', std::string(3073, '\1'));
  add('e', example);
  add('s', chunk.substr(20));
  add('i', png_file({4, 6, 4}, pixels, 16));
  add('i', jpeg_file({8, 6, 4}, pixels));
  add('i', with_orientation(jpeg_file({8, 6, 4}, pixels), 6));
  add('i', webp_file({8, 8, 3}, pixels));
  add('i', bmp_file({8, 8, 3}, pixels));
  add('i', gif_file({8, 24, 1}, pixels));
  add('i', tiff_file({8, 6, 4}, pixels, {.orientation = 5}));
  add('i', tiff_file({8, 4, 3}, pixels, {.bits = 16, .tile = 16}));
  add('f', zlib_compressed(tfrecord_file({example})));
  return all;
}

void run(std::string_view bytes) {
  if (bytes.empty()) return;
  const std::string_view rest = bytes.substr(1);
  DecodedImage image;
  switch (bytes[0]) {
    case 'c':
      test::read_records(rest, {.format = "cifar"});
      break;
    case 'e':
      test::read_records(test::tfrecord_file({std::string(rest)}));
      break;
    case 's':
      test::read_records(test::recordio_frame(rest, test::RecordioCompressor::snappy, 1));
      break;
    case 'i':
      EDL_ASSERT(!decode_image(rest, 2, image) ||
                 std::ssize(image.pixels) + std::ssize(image.pixels_16_bit) ==
                     image.size.value_count());
      break;
    default:
      test::read_records(rest);
  }
}

}  // namespace edl::fuzz
