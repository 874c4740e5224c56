// CIFAR's binary batches, which have no header. A record is its label and 32x32 pixels as a red, a
// green and a blue plane. In CIFAR-100, a coarse label comes before the label.
#include <algorithm>

#include <fmt/core.h>

#include "core/formats/array_file.h"

namespace edl {
namespace {

constexpr ImageSize cifar_image_size = {.height = 32, .width = 32, .channels = 3};
constexpr size_t cifar_pixel_bytes = 3072;
/// How much of a file's start is examined to tell CIFAR-10 from CIFAR-100.
constexpr size_t cifar_sniffed_bytes = 64 * (cifar_pixel_bytes + 2);

/// Whether each record's first byte is below `classes`, if records have `label_bytes` of labels.
bool has_labels_below(std::string_view start, size_t label_bytes, unsigned classes) {
  for (size_t at = 0; at < start.size(); at += label_bytes + cifar_pixel_bytes) {
    if (static_cast<unsigned char>(start[at]) >= classes) return false;
  }
  return true;
}

/// 1 for CIFAR-10, or 2 for CIFAR-100, whose first byte is one of 20 coarse classes.
size_t cifar_label_bytes(std::string_view start) {
  const bool whole_file = start.size() < cifar_sniffed_bytes;
  if (whole_file && start.size() % (cifar_pixel_bytes + 1) == 0) return 1;
  if (whole_file && start.size() % (cifar_pixel_bytes + 2) == 0) return 2;
  return !has_labels_below(start, 1, 10) && has_labels_below(start, 2, 20) ? 2 : 1;
}

class CifarReader final : public Reader {
 public:
  CifarReader(Input& input, const ReaderOptions& options)
      : input_(input),
        label_bytes_(cifar_label_bytes(input.peek(cifar_sniffed_bytes))),
        record_bytes_(label_bytes_ + cifar_pixel_bytes),
        chunk_bytes_(std::max<size_t>(1, options.chunk_bytes / record_bytes_) * record_bytes_) {
    info_.columns = {"label", "image"};
    if (label_bytes_ == 1) return;
    info_.columns.insert(info_.columns.begin(), "coarse_label");
    // Whichever label is not predicted becomes an input feature only if the job names it.
    info_.unused_by_default = {"coarse_label", "label"};
    info_.notes.emplace_back("CIFAR-100");
  }

  bool next(Chunk& chunk) override {
    const int64_t offset = input_.offset();
    chunk.start = {.record = 1 + (offset / static_cast<int64_t>(record_bytes_)), .offset = offset};
    chunk.bytes.clear();
    input_.take(chunk_bytes_, chunk.bytes);
    return !chunk.bytes.empty();
  }

  void parse(Chunk& chunk, RecordSink& sink) const override {
    std::string pixels(cifar_pixel_bytes, '\0');
    std::vector<float> labels(label_bytes_);
    RecordLocation location = chunk.start;
    for (std::string_view rest = chunk.bytes; !rest.empty(); rest.remove_prefix(record_bytes_)) {
      if (rest.size() < record_bytes_) {
        sink.reject(location,
                    {.cause = fmt::format("the file is truncated: its last record has {} of "
                                          "a CIFAR record's {} bytes",
                                          rest.size(), record_bytes_),
                     .hint = "copy or download the file again"});
        return;
      }
      for (size_t i = 0; i < label_bytes_; ++i) {
        labels[i] = static_cast<unsigned char>(rest[i]);
        sink.cell(info_.columns[i]).set_numbers({&labels[i], 1});
      }
      interleave_channels<char>(rest.substr(label_bytes_), cifar_image_size, pixels.data());
      sink.cell("image") = {.kind = Cell::Kind::pixels, .text = pixels, .size = cifar_image_size};
      sink.accept(location);
      ++location.record;
      location.offset += static_cast<int64_t>(record_bytes_);
    }
  }

 private:
  Input& input_;
  size_t label_bytes_;
  size_t record_bytes_;
  size_t chunk_bytes_;
};

/// A name with "images" is left to the array formats, such as MNIST's IDX.
bool recognises_cifar(std::string_view start, std::string_view name) {
  const bool named = name.ends_with(".bin") || name.ends_with(".cifar");
  return named && name.find("images") == std::string_view::npos && !start.empty() &&
         static_cast<unsigned char>(start[0]) < 20;
}

}  // namespace

const Format cifar_format = {.name = "cifar",
                             .recognises = recognises_cifar,
                             .open = [](Input& input, const Source&,
                                        const ReaderOptions& options) -> std::unique_ptr<Reader> {
                               return std::make_unique<CifarReader>(input, options);
                             }};

}  // namespace edl
