// TFRecord: for each record a u64 length, its checksum, a tf.Example and its checksum.
// `next` reads a chunk of whole records, and `parse` decodes them for the caller's `RecordSink`.
#include <fmt/core.h>

#include "core/base/crc32c.h"
#include "core/base/text.h"
#include "core/formats/example.h"
#include "core/formats/format.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

constexpr size_t tfrecord_length_bytes = 8;
constexpr size_t tfrecord_checksum_bytes = 4;
constexpr size_t tfrecord_head_bytes = tfrecord_length_bytes + tfrecord_checksum_bytes;

/// Whether the first `size` bytes are followed by their correct checksum.
bool is_followed_by_checksum(std::string_view bytes, size_t size) {
  return bytes.size() >= size + tfrecord_checksum_bytes &&
         masked_crc32c(bytes.substr(0, size)) ==
             read_unsigned(bytes.substr(size), tfrecord_checksum_bytes);
}

class TfrecordReader final : public Reader {
 public:
  TfrecordReader(Input& input, const ReaderOptions& options)
      : input_(input), chunk_bytes_(options.chunk_bytes) {}

  bool next(Chunk& chunk) override {
    chunk.start = {.record = records_ + 1, .offset = input_.offset()};
    chunk.bytes.clear();
    while (chunk.bytes.size() < chunk_bytes_ && input_.take(next_record_bytes(), chunk.bytes)) {
      ++records_;
    }
    return !chunk.bytes.empty();
  }

  void parse(Chunk& chunk, RecordSink& sink) const override {
    ExampleParser examples(sink);
    RecordLocation location = chunk.start;
    for (std::string_view rest = chunk.bytes; !rest.empty(); ++location.record) {
      const size_t length =
          rest.size() < tfrecord_head_bytes ? 0 : read_unsigned(rest, tfrecord_length_bytes);
      const size_t size = tfrecord_head_bytes + length + tfrecord_checksum_bytes;
      if (rest.size() < size) {
        sink.reject(location, {.cause = "the file is truncated: it ends inside this record",
                               .hint = "copy or download the file again"});
        return;
      }
      if (is_followed_by_checksum(rest.substr(tfrecord_head_bytes), length)) {
        examples.parse(rest.substr(tfrecord_head_bytes, length), location);
      } else {
        sink.reject(location, {.cause = "the record does not match its checksum",
                               .hint = "copy or download the file again"});
      }
      rest.remove_prefix(size);
      location.offset += static_cast<int64_t>(size);
    }
  }

 private:
  /// A damaged length hides where all later records start, so the whole file is refused.
  size_t next_record_bytes() {
    const std::string_view head = input_.peek(tfrecord_head_bytes);
    if (head.size() < tfrecord_head_bytes) return tfrecord_head_bytes;
    const uint64_t length = read_unsigned(head, tfrecord_length_bytes);
    const bool intact = is_followed_by_checksum(head, tfrecord_length_bytes);
    if (intact && length <= max_record_bytes) {
      return tfrecord_head_bytes + length + tfrecord_checksum_bytes;
    }
    refuse_file(
        {.file = input_.path()},
        fmt::format(
            "record {}, at byte {}, {}", with_commas(records_ + 1), with_commas(input_.offset()),
            intact ? fmt::format("is larger than the limit of {} MiB", max_record_bytes >> 20)
                   : "has a length that does not match its checksum"),
        intact ? "write smaller records" : "copy or download the file again, or set `data.format`");
  }

  Input& input_;
  size_t chunk_bytes_;
  int64_t records_ = 0;
};

}  // namespace

const Format tfrecord_format = {
    .name = "tfrecord",
    .recognises =
        [](std::string_view start, std::string_view name) {
          return is_followed_by_checksum(start, tfrecord_length_bytes) ||
                 name.ends_with(".tfrecord") || name.ends_with(".tfrecords");
        },
    .open = [](Input& input, const Source&, const ReaderOptions& options)
        -> std::unique_ptr<Reader> { return std::make_unique<TfrecordReader>(input, options); }};

}  // namespace edl
