#include <array>

#include <doctest/doctest.h>

#include "core/base/random.h"
#include "core/formats/image_codec.h"
#include "tests/data_files/image_writers.h"
#include "tests/data_files/writers.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

std::string noisy_pixels(int64_t count) {
  std::string pixels;
  for (int64_t i = 0; i < count; ++i) pixels += static_cast<char>(RandomKey(1).below(i, 256));
  return pixels;
}

DecodedImage decoded(std::string_view file, bool as_displayed = true) {
  DecodedImage image;
  const bool is_whole = decode_image(file, 0, image, as_displayed);
  REQUIRE_MESSAGE(is_whole, image.problem);
  return image;
}

}  // namespace

TEST_CASE("WebP, BMP, GIF and TIFF files give their pixels back") {
  const ImageSize colour{19, 21, 3};
  const std::string pixels = noisy_pixels(colour.value_count());
  for (const std::string& file :
       {webp_file(colour, pixels), bmp_file(colour, pixels), tiff_file(colour, pixels),
        tiff_file(colour, pixels, {.tile = 16})}) {
    CHECK(decoded(file).size == colour);
    CHECK(bytes_of(decoded(file).pixels) == pixels);
  }
  const ImageSize grey{19, 63, 1};
  for (const std::string& file : {gif_file(grey, pixels), tiff_file(grey, pixels)}) {
    CHECK(decoded(file).size == grey);
    CHECK(bytes_of(decoded(file).pixels) == pixels);
  }
}

TEST_CASE("a truncated WebP, BMP, GIF or TIFF file is not decoded") {
  const ImageSize size{20, 20, 3};
  const std::string pixels = noisy_pixels(size.value_count());
  for (const std::string& file : {webp_file(size, pixels), bmp_file(size, pixels),
                                  gif_file({20, 60, 1}, pixels), tiff_file(size, pixels)}) {
    DecodedImage image;
    CHECK_FALSE(decode_image(file.substr(0, file.size() - 200), 0, image));
    CHECK_FALSE(image.problem.empty());
  }
}

TEST_CASE("a WebP, BMP, GIF or TIFF file that claims too many pixels is refused by the limit") {
  const std::string side = bytes_of<int16_t>({10'000});
  const std::string tiff = tiff_file({3, 3, 1}, "abcdefghi");
  const size_t tiff_width = tiff.find(bytes_of<int16_t>({256, 3, 1, 0})) + 8;
  for (const std::string& file :
       {webp_file({1, 1, 3}, "abc").replace(21, 4, "\xFF\xFF\xFF\x0F"),
        bmp_file({1, 1, 3}, "abc").replace(18, 2, side).replace(22, 2, side),
        gif_file({1, 1, 1}, "a").replace(6, 4, side + side),
        std::string(tiff).replace(tiff_width, 2, side).replace(tiff_width + 12, 2, side)}) {
    DecodedImage image;
    CHECK_FALSE(decode_image(file, 0, image));
    CHECK_MESSAGE(contains(image.problem, "limit of 64,000,000"), image.problem);
  }
}

TEST_CASE("text that starts like an image's file is no image") {
  for (const char* text : {"BMW 320d Touring, 2019, one owner", "GIF89a is the later version",
                           "RIFF raff and others"}) {
    CHECK_FALSE(is_encoded_image(text));
  }
}

TEST_CASE("each EXIF orientation turns the picture upright") {
  // How the picture with the rows `abc` and `def` is stored under the orientations 1 to 8.
  constexpr std::array stored = {"abcdef", "cbafed", "fedcba", "defabc",
                                 "adbecf", "cfbead", "fcebda", "daebfc"};
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const ImageSize size = orientation < 5 ? ImageSize{2, 3, 1} : ImageSize{3, 2, 1};
    const char* pixels = stored.at(orientation - 1);
    for (const std::string& file : {with_orientation(png_file(size, pixels), orientation),
                                    tiff_file(size, pixels, {.orientation = orientation})}) {
      INFO(orientation, " ", file.substr(0, 4));
      CHECK(decoded(file).size == ImageSize{2, 3, 1});
      CHECK(bytes_of(decoded(file).pixels) == "abcdef");
      CHECK(bytes_of(decoded(file, false).pixels) == pixels);
    }
  }
  const std::string photo = jpeg_file({8, 16, 3}, noisy_pixels(384));
  CHECK(decoded(with_orientation(photo, 6)).size == ImageSize{16, 8, 3});
}

TEST_CASE("PNG and TIFF files of 16 bits keep them all") {
  CHECK(decoded(png_file({1, 2, 1}, "\x01\x02\xFF\xFE", 16)).pixels_16_bit ==
        std::vector<uint16_t>{0x0102, 0xFFFE});
  const ImageSize size{19, 21, 3};
  const std::string pixels = noisy_pixels(2 * size.value_count());
  for (const int tile : {0, 16}) {
    CHECK(bytes_of(decoded(tiff_file(size, pixels, {.bits = 16, .tile = tile})).pixels_16_bit) ==
          pixels);
  }
}

}  // namespace edl::test
