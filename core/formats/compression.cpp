// Decompresses gzip, zlib and zstd files while they are read. A file may hold several compressed
// streams end to end.
#include <algorithm>
#include <vector>

#include <fmt/core.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "core/base/text.h"
#include "core/formats/input.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

constexpr size_t compressed_piece_bytes = 64 << 10;
constexpr size_t max_inflated_piece_bytes = 1 << 30;  // zlib counts in 32 bits.

class Decompressor : public ByteSource {
 public:
  Decompressor(Input input, std::string_view codec) : input_(std::move(input)), codec_(codec) {}
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;

  size_t read(std::span<char> bytes) final {
    for (;;) {
      const std::string_view piece = input_.peek(compressed_piece_bytes);
      // Tape archives and some uploads pad a file with zeros.
      if (between_streams_ && piece.find_first_not_of('\0') == std::string_view::npos) {
        if (piece.empty()) return 0;
        input_.skip(piece.size());
        continue;
      }
      const Step step = advance(piece, bytes);
      input_.skip(step.consumed);
      between_streams_ = step.stream_ended;
      check_expansion(step.produced);
      if (step.produced > 0) return step.produced;
      if (piece.empty() && !between_streams_) refuse_damaged("it is cut short");
    }
  }

  [[nodiscard]] int64_t file_position() const final { return input_.file_position(); }

 protected:
  struct Step {
    size_t consumed = 0;
    size_t produced = 0;
    bool stream_ended = false;
  };

  /// Decompresses some of the compressed input `piece` into `bytes`.
  virtual Step advance(std::string_view piece, std::span<char> bytes) = 0;

  [[noreturn]] void refuse_damaged(std::string_view cause) const {
    refuse_file({.file = input_.path()},
                fmt::format("the {} data is damaged or truncated at byte {}: {}", codec_,
                            with_commas(input_.offset()), cause),
                "copy or download the file again");
  }

 private:
  /// Guards against a decompression bomb.
  void check_expansion(size_t produced) {
    produced_ += static_cast<int64_t>(produced);
    if (produced_ <= std::max(expansion_allowance_bytes, input_.offset() * max_expansion_factor)) {
      return;
    }
    refuse_file({.file = input_.path()},
                fmt::format("the {} data expands more than {} times, which is the limit", codec_,
                            with_commas(max_expansion_factor)),
                "if the file is what you meant, unpack it first");
  }

  Input input_;
  std::string_view codec_;
  bool between_streams_ = false;
  int64_t produced_ = 0;
};

class InflatedBytes final : public Decompressor {
 public:
  InflatedBytes(Input input, bool is_gzip)
      : Decompressor(std::move(input), is_gzip ? "gzip" : "zlib") {
    constexpr int gzip_framing = 16;
    if (inflateInit2(&stream_, MAX_WBITS + (is_gzip ? gzip_framing : 0)) != Z_OK)
      throw std::bad_alloc();
  }
  ~InflatedBytes() override { inflateEnd(&stream_); }

 private:
  Step advance(std::string_view piece, std::span<char> bytes) override {
    const size_t room = std::min(bytes.size(), max_inflated_piece_bytes);
    stream_.next_in = reinterpret_cast<const Bytef*>(piece.data());
    stream_.avail_in = piece.size();
    stream_.next_out = reinterpret_cast<Bytef*>(bytes.data());
    stream_.avail_out = room;
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      refuse_damaged(stream_.msg != nullptr ? stream_.msg : zError(status));
    }
    const Step step{.consumed = piece.size() - stream_.avail_in,
                    .produced = room - stream_.avail_out,
                    .stream_ended = status == Z_STREAM_END};
    if (step.stream_ended) inflateReset(&stream_);
    return step;
  }

  z_stream stream_{};
};

class ZstdBytes final : public Decompressor {
 public:
  explicit ZstdBytes(Input input) : Decompressor(std::move(input), "zstd") {
    if (!context_) throw std::bad_alloc();
    // `zstd --long` writes windows larger than those that the library takes by default.
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax,
                           ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  }

 private:
  Step advance(std::string_view piece, std::span<char> bytes) override {
    ZSTD_inBuffer from{.src = piece.data(), .size = piece.size(), .pos = 0};
    ZSTD_outBuffer to{.dst = bytes.data(), .size = bytes.size(), .pos = 0};
    const size_t status = ZSTD_decompressStream(context_.get(), &to, &from);
    if (ZSTD_isError(status) != 0) refuse_damaged(ZSTD_getErrorName(status));
    return {.consumed = from.pos, .produced = to.pos, .stream_ended = status == 0};
  }

  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

/// zlib's header is only two bytes, and a text or TFRecord file may begin with the same two. So a
/// file counts as zlib only if its start also decompresses.
bool starts_as_zlib(Input& input) {
  const std::string_view start = input.peek(compressed_piece_bytes);
  std::vector<Bytef> plain(compressed_piece_bytes / 4);
  uLongf size = plain.size();
  const int status =
      uncompress(plain.data(), &size, reinterpret_cast<const Bytef*>(start.data()), start.size());
  return status == Z_OK || (status == Z_BUF_ERROR && size == plain.size());
}

}  // namespace

// Makes `input` yield decompressed bytes from here on, if it starts like gzip, zlib or zstd.
void decompress(Input& input) {
  const std::string_view start = input.peek(4);
  if (start.size() < 4) return;
  const uint64_t magic = read_unsigned(start, 4);
  if (start.starts_with("\x1F\x8B\x08")) {
    input.wrap<InflatedBytes>(/*is_gzip=*/true);
  } else if (start.starts_with('\x78') && starts_as_zlib(input)) {
    input.wrap<InflatedBytes>(/*is_gzip=*/false);
  } else if (magic == ZSTD_MAGICNUMBER ||
             (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START) {
    input.wrap<ZstdBytes>();
  }
}

}  // namespace edl
