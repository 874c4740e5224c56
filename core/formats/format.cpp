// Detects a data file's format and opens its reader, or refuses a format that edl does not read.
#include "core/formats/format.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/formats/csv_rows.h"
#include "core/formats/encoding.h"
#include "core/formats/foreign_text.h"
#include "core/formats/image_paths.h"
#include "core/formats/partitions.h"

namespace edl {
namespace {

using namespace std::string_view_literals;

constexpr size_t format_peek_bytes = 8 << 10;

/// A common kind of file that is recognised only so that the error message can name it.
struct ForeignFormat {
  size_t offset = 0;
  std::string_view magic;
  std::string_view name;
  std::string_view hint;
};

constexpr std::array<ForeignFormat, 12> foreign_formats = {{
    {0, "PK\x03\x04", "a zip archive, such as an .xlsx or .npz file",
     "unpack it, or save the sheet as CSV"},
    {0, "\xD0\xCF\x11\xE0", "an Excel workbook", "save the sheet as CSV"},
    {0, "FEA1\0"sv, "a Feather file of version 1", "save it as version 2, or as Parquet"},
    {0, "ORC\n", "an ORC file", "export it as Parquet"},
    {0, "Obj\x01", "an Avro file", "export it as Parquet"},
    {0, "SQLite format 3", "an SQLite database", "export the table as CSV"},
    {0, "\x89HDF", "an HDF5 file", "save its arrays as .npy files"},
    {0, "version https://git-lfs", "a Git LFS pointer", "fetch the data with `git lfs pull`"},
    {0, "\xFD\x37zXZ", "compressed with xz", "unpack it, or compress it with gzip or zstd"},
    {4, "1AY&SY", "compressed with bzip2", "unpack it, or compress it with gzip or zstd"},
    {257, "ustar\0"sv, "a tar archive", "unpack it, and name the folder"},
    {257, "ustar  \0"sv, "a tar archive", "unpack it, and name the folder"},
}};

void refuse_foreign_format(const std::string& path, std::string_view start) {
  for (const ForeignFormat& foreign : foreign_formats) {
    if (start.size() > foreign.offset && start.substr(foreign.offset).starts_with(foreign.magic)) {
      refuse_file({.file = path},
                  fmt::format("this file is {}, which edl does not read", foreign.name),
                  std::string(foreign.hint));
    }
  }
}

void refuse_binary_text(const std::string& path, std::string_view start) {
  // Hive separates the items of arrays and maps with the bytes 2 and 3.
  const bool may_be_hive =
      start.substr(0, start.find('\n')).find(hive_delimiter) != std::string::npos;
  const auto is_control = [&](char letter) {
    if (may_be_hive && (letter == '\x02' || letter == '\x03')) return false;
    return letter > 0 && letter < ' ' && "\t\n\r\f\x01\x1B\x1F"sv.find(letter) == std::string::npos;
  };
  const size_t controls = std::ranges::count_if(start, is_control);
  const size_t zeros = std::ranges::count(start, '\0');
  // Text has at most 2% control bytes, and at most 75% NULs, as in UTF-32.
  if (controls * 50 <= start.size() && zeros * 4 <= start.size() * 3) return;
  std::vector<std::string> names;
  for (const Format* format : all_formats()) names.emplace_back(format->name);
  refuse_file(
      {.file = path}, "this file is not text, nor in a binary format that edl recognises",
      "set `data.encoding` if it is text, or `data.format` if it is one of " + listed(names));
}

}  // namespace

std::span<const Format* const> all_formats() {
  static constexpr std::array formats = {&parquet_format,  &arrow_format, &tfrecord_format,
                                         &recordio_format, &npy_format,   &images_format,
                                         &idx_format,      &cifar_format, &jsonl_format,
                                         &libsvm_format,   &csv_format};
  return formats;
}

// Partitions are extra columns, from Hive-style `column=value` folders above the file. If a
// table has a column of image paths, `open_with_images` makes its reader load those images too.
OpenFile::OpenFile(Input input, const Source& source, const ReaderOptions& options)
    : input_(std::move(input)),
      format_(&choose_format(source, options)),
      reader_(is_table() && options.reads_image_paths
                  ? open_with_images(*format_, input_, source, options)
                  : open_with_partitions(*format_, input_, source, options)) {}

const Format& OpenFile::choose_format(const Source& source, const ReaderOptions& options) {
  if (source.is_image && options.format.empty()) return images_format;
  const std::string name = normalized_file_name(source.path);
  const auto first_that_fits = [&](bool is_text) -> const Format* {
    for (const Format* format : all_formats()) {
      if (format->is_text != is_text) continue;
      if (options.format.empty() ? format->recognises(input_.peek(format_peek_bytes), name)
                                 : format->name == options.format) {
        return format;
      }
    }
    return nullptr;
  };
  if (!source.is_image) refuse_foreign_format(source.path, input_.peek(format_peek_bytes));
  if (const Format* binary = first_that_fits(/*is_text=*/false)) return *binary;

  convert_to_utf8(input_, options.text.encoding);
  const std::string_view start = input_.peek(format_peek_bytes);
  if (options.format.empty() && options.text.delimiter.empty())
    refuse_binary_text(source.path, start);
  // Foreign text is a text format that edl does not read: libffm or Vowpal Wabbit.
  if (options.format != "csv" && options.text.delimiter.empty())
    refuse_foreign_text(source.path, start);
  // UTF-16 text is often valid UTF-8 too, so only its NUL bytes give it away.
  const std::string_view first_line = trimmed(start.substr(0, start.find_first_of("\r\n")));
  if (first_line.find('\0') != std::string_view::npos)
    refuse_encoding(input_, /*line=*/1, first_line);
  const Format* text = first_that_fits(/*is_text=*/true);
  return text != nullptr ? *text : csv_format;
}

std::string OpenFile::description() const {
  std::string notes = input_.encoding() == "UTF-8" ? "" : printable(input_.encoding());
  for (const std::string& note : reader_->info().notes) notes += (notes.empty() ? "" : ", ") + note;
  return notes.empty() ? std::string(format_->name) : fmt::format("{} ({})", format_->name, notes);
}

std::string normalized_file_name(std::string_view path) {
  std::string name = lowercase(path.substr(path.rfind('/') + 1));
  for (const std::string_view ending :
       {".gz"sv, ".gzip"sv, ".zst"sv, ".zstd"sv, ".zlib"sv, ".deflate"sv}) {
    if (name.ends_with(ending)) name.resize(name.size() - ending.size());
  }
  return name;
}

}  // namespace edl
