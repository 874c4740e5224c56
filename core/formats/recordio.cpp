// Reads ElasticDL's RecordIO format. A file is a series of chunks, each a header of five
// little-endian u32 and a payload, which may be compressed. A payload is a series of records, each
// a u32 length and a tf.Example.
#include <optional>

#include <fmt/core.h>
#include <snappy.h>
#include <zlib.h>

#include "core/base/crc32c.h"
#include "core/base/text.h"
#include "core/formats/example.h"
#include "core/formats/format.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

constexpr std::string_view recordio_magic = "\x04\x03\x02\x01";
constexpr size_t recordio_header_bytes = 20;
constexpr size_t max_snappy_frame_bytes = 1 << 16;
constexpr uint64_t max_recordio_chunk_records = 1 << 24;

struct RecordioHeader {
  enum Compressor : uint8_t { none, snappy, gzip };

  explicit RecordioHeader(std::string_view bytes)
      : checksum(read_unsigned(bytes.substr(4), 4)),
        compressor(read_unsigned(bytes.substr(8), 4)),
        size(read_unsigned(bytes.substr(12), 4)),
        records(read_unsigned(bytes.substr(16), 4)) {}

  uint64_t checksum;  // CRC-32 of the payload as it is stored.
  uint64_t compressor;
  uint64_t size;  // The stored payload's bytes.
  uint64_t records;
};

/// Appends the contents of a Snappy data frame, which is a checksum and then the data, to
/// `unpacked`. Returns false if the frame is damaged.
bool add_snappy_frame(std::string_view frame, bool compressed, std::string& unpacked) {
  if (frame.size() < 4) return false;
  const std::string_view data = frame.substr(4);
  const size_t start = unpacked.size();
  size_t size = 0;
  if (!compressed) {
    unpacked += data;
  } else if (snappy::GetUncompressedLength(data.data(), data.size(), &size) &&
             size <= max_snappy_frame_bytes) {
    unpacked.resize(start + size);
    if (!snappy::RawUncompress(data.data(), data.size(), unpacked.data() + start)) return false;
  }
  return masked_crc32c(std::string_view(unpacked).substr(start)) == read_unsigned(frame, 4);
}

/// Decodes Snappy's framing format, which the Snappy library does not read. Each frame follows a
/// type byte (0 for compressed data, 1 for uncompressed) and a u24 length.
bool unframe_snappy(std::string_view rest, std::string& unpacked) {
  constexpr unsigned char first_skippable_type = 0x80;
  while (rest.size() >= 4 && unpacked.size() <= max_recordio_chunk_bytes) {
    const auto type = static_cast<unsigned char>(rest[0]);
    const size_t size = read_unsigned(rest.substr(1), 3);
    if (rest.size() - 4 < size) return false;
    if (type < first_skippable_type &&
        (type > 1 || !add_snappy_frame(rest.substr(4, size), type == 0, unpacked))) {
      return false;
    }
    rest.remove_prefix(4 + size);
  }
  return rest.empty();
}

/// Returns false if the payload is damaged or too large. An `Input` decompresses gzip by itself.
/// `take` is asked for one byte more than the limit, so it returns false if the payload fits.
bool gunzip_payload(std::string_view stored, std::string& unpacked) {
  try {
    return !Input::of_bytes("", stored).take(max_recordio_chunk_bytes + 1, unpacked);
  } catch (const UserError&) {
    return false;
  }
}

std::string over_limit(int64_t bytes) {
  return fmt::format("is larger than the limit of {} MiB", bytes >> 20);
}

/// The records of a chunk, as views of `stored` or `unpacked`. Nothing if the chunk is damaged.
std::optional<std::vector<std::string_view>> unpack_chunk(const RecordioHeader& header,
                                                          std::string_view stored,
                                                          std::string& unpacked) {
  if (crc32_z(0, reinterpret_cast<const Bytef*>(stored.data()), stored.size()) != header.checksum ||
      (header.compressor == RecordioHeader::snappy && !unframe_snappy(stored, unpacked)) ||
      (header.compressor == RecordioHeader::gzip && !gunzip_payload(stored, unpacked))) {
    return std::nullopt;
  }
  std::string_view rest = header.compressor == RecordioHeader::none ? stored : unpacked;
  std::vector<std::string_view> records;
  while (rest.size() >= 4 && records.size() < header.records) {
    const size_t size = read_unsigned(rest, 4);
    if (rest.size() - 4 < size) break;
    records.push_back(rest.substr(4, size));
    rest.remove_prefix(4 + size);
  }
  if (!rest.empty() || records.size() != header.records) return std::nullopt;
  return records;
}

class RecordioReader final : public Reader {
 public:
  explicit RecordioReader(Input& input) : input_(input) {}

  bool next(Chunk& chunk) override {
    chunk.start = {.record = records_ + 1, .offset = input_.offset()};
    chunk.bytes.clear();
    if (!input_.take(recordio_header_bytes, chunk.bytes)) {
      if (chunk.bytes.empty()) return false;
      refuse(chunk, "is truncated");
    }
    const RecordioHeader header(chunk.bytes);
    // No compressor fits more than a few hundred records into a byte.
    if (!chunk.bytes.starts_with(recordio_magic) || header.compressor > RecordioHeader::gzip ||
        header.records > header.size * 256) {
      refuse(chunk, "has a damaged header, or that of an older library");
    }
    if (header.records > max_recordio_chunk_records) {
      refuse(chunk,
             "has more records than the limit of " + with_commas(max_recordio_chunk_records));
    }
    if (header.size > max_recordio_chunk_bytes) refuse(chunk, over_limit(max_recordio_chunk_bytes));
    if (!input_.take(header.size, chunk.bytes)) refuse(chunk, "is truncated");
    records_ += static_cast<int64_t>(header.records);
    return true;
  }

  void parse(Chunk& chunk, RecordSink& sink) const override {
    const RecordioHeader header(chunk.bytes);
    std::string unpacked;
    const auto records =
        unpack_chunk(header, std::string_view(chunk.bytes).substr(recordio_header_bytes), unpacked);
    ExampleParser examples(sink);
    RecordLocation location = chunk.start;
    for (size_t i = 0; i < header.records; ++i, ++location.record) {
      if (unpacked.size() > max_recordio_chunk_bytes) {
        sink.reject(location,
                    {.cause = "its chunk, unpacked, " + over_limit(max_recordio_chunk_bytes),
                     .hint = "write smaller chunks"});
      } else if (!records) {
        sink.reject(location, {.cause = "its chunk fails its checksum, or cannot be unpacked",
                               .hint = "copy or download the file again"});
      } else if ((*records)[i].size() > max_record_bytes) {
        sink.reject(location, {.cause = "the record " + over_limit(max_record_bytes),
                               .hint = "write smaller records"});
      } else {
        examples.parse((*records)[i], location);
      }
    }
  }

 private:
  [[noreturn]] void refuse(const Chunk& chunk, std::string_view cause) const {
    refuse_file(
        {.file = input_.path()},
        fmt::format("the RecordIO chunk at byte {} {}", with_commas(chunk.start.offset), cause),
        "copy the file again, or write it again with pyrecordio 0.0.7");
  }

  Input& input_;
  int64_t records_ = 0;
};

}  // namespace

const Format recordio_format = {
    .name = "recordio",
    .recognises =
        [](std::string_view start, std::string_view name) {
          return start.starts_with(recordio_magic) || name.ends_with(".recordio");
        },
    .open = [](Input& input, const Source&, const ReaderOptions&) -> std::unique_ptr<Reader> {
      return std::make_unique<RecordioReader>(input);
    }};

}  // namespace edl
