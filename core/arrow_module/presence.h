// Parquet stores no value for a null. It gives each record a definition level instead, which is one
// bit unless the column is in an optional struct. The bits are encoded in runs, each of which
// either repeats one bit (RLE) or lists its bits (bit-packed).
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace edl {

/// A validity bitmap: one bit for each record, set if the record has a value.
class Presence {
 public:
  static constexpr size_t max_added_bits = 56;

  explicit Presence(size_t records) : bytes_((records / 8) + sizeof(uint64_t)) {}

  /// Appends the lowest `count` of `bits`.
  void add(uint64_t bits, size_t count) {
    bits &= (uint64_t{1} << count) - 1;
    const uint64_t word = last_byte_ | (bits << (records_ % 8));
    std::memcpy(&bytes_[records_ / 8], &word, sizeof word);
    last_byte_ = word >> (((records_ % 8) + count) / 8 * 8);
    records_ += count;
    present_ += std::popcount(bits);
  }

  [[nodiscard]] size_t records() const { return records_; }
  [[nodiscard]] size_t present() const { return present_; }

  /// `values` has an element for each record, with the non-null values packed at its start. Moves
  /// each value to its record's index, and fills the gaps with `null`.
  template <typename Value>
  [[nodiscard]] std::vector<Value> with_nulls(std::vector<Value> values, Value null) const {
    if (present_ == records_) return values;
    // The loops go from the last record back. The values before `packed` have not moved yet.
    size_t packed = present_;
    size_t end = records_;
    const size_t avx2_records = has_avx2 && sizeof(Value) <= sizeof(double) ? end / 8 * 8 : 0;
    for (; end > avx2_records; --end) {
      const unsigned has_value = bits_at(end - 1, 1);
      packed -= has_value;
      values[end - 1] = *std::array{&null, &values[packed]}[has_value];  // No branch to mispredict.
    }
    if constexpr (has_avx2 && sizeof(Value) <= sizeof(double))
      move_with_avx2(std::span(values).first(end), packed, null);
    return values;
  }

 private:
#ifdef __AVX2__
  static constexpr bool has_avx2 = true;

  /// Shuffle masks, indexed by the presence bits of the records in one AVX2 vector. A mask gives
  /// each 32-bit lane the lane of the packed values to copy, or -1 for a null.
  template <size_t value_lanes>
  static constexpr auto lanes_by_bits = [] {
    std::array<std::array<int8_t, 8>, 1U << (8 / value_lanes)> table{};
    for (size_t bits = 0; bits < table.size(); ++bits) {
      int8_t next = 0;
      for (size_t lane = 0; lane < 8; ++lane)
        table[bits][lane] = ((bits >> (lane / value_lanes)) & 1U) != 0 ? next++ : int8_t{-1};
    }
    return table;
  }();

  template <typename Value>
  void move_with_avx2(std::span<Value> values, size_t packed, Value null) const {
    constexpr size_t step = sizeof(__m256i) / sizeof(Value);
    std::array<Value, step> nulls{};
    nulls.fill(null);
    const auto gaps = std::bit_cast<__m256i>(nulls);
    for (size_t end = values.size(); end > 0; end -= step) {
      const unsigned bits = bits_at(end - step, step);
      packed -= std::popcount(bits);
      const __m256i lanes = _mm256_cvtepi8_epi32(
          _mm_loadl_epi64(reinterpret_cast<const __m128i*>(&lanes_by_bits<8 / step>[bits])));
      const __m256i moved = _mm256_permutevar8x32_epi32(
          _mm256_loadu_si256(reinterpret_cast<const __m256i*>(&values[packed])), lanes);
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(&values[end - step]),
                          _mm256_blendv_epi8(moved, gaps, lanes));
    }
  }
#else
  static constexpr bool has_avx2 = false;

  template <typename Value>
  void move_with_avx2(std::span<Value> values, size_t packed, Value null) const;
#endif

  /// The requested bits must lie within one byte.
  [[nodiscard]] unsigned bits_at(size_t first, size_t count) const {
    return (static_cast<unsigned>(bytes_[first / 8]) >> (first % 8)) & ((1U << count) - 1);
  }

  std::vector<uint8_t> bytes_;
  uint64_t last_byte_ = 0;  // The bits of the byte that is not full yet.
  size_t records_ = 0;
  size_t present_ = 0;
};

/// Decodes the one-bit definition levels of a page. Scattered nulls start a new run every few
/// records, so the decoder avoids branching on whether a run repeats or lists its bits.
class BitRuns {
 public:
  BitRuns() = default;
  explicit BitRuns(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  /// Adds the next `count` levels to `presence`. False if the bytes are damaged.
  [[nodiscard, gnu::always_inline]] bool read(size_t count, Presence& presence) {
    while (count > 0) {
      if (left_ == 0 && !start_run()) return false;
      const size_t taken = std::min({count, left_, Presence::max_added_bits});
      const size_t end_bit = next_bit_ + (taken * is_listed_);
      if (end_bit > 8 * bytes_.size()) return false;
      const uint64_t word = word_at(next_bit_ / 8) >> (next_bit_ % 8);
      presence.add(std::array{0 - (word & 1U), word}[is_listed_], taken);
      next_bit_ = end_bit;
      left_ -= taken;
      count -= taken;
    }
    return true;
  }

 private:
  /// A run starts with a varint, whose lowest bit is 1 if the run lists its levels. The higher bits
  /// are the number of listed bytes, or else how often the level in the next byte repeats.
  [[gnu::always_inline]] bool start_run() {
    constexpr unsigned max_shift = 28;
    size_t header = 0;
    for (unsigned shift = 0;; shift += 7) {
      if (next_run_ >= bytes_.size() || shift > max_shift) return false;
      const size_t byte = bytes_[next_run_++];
      header |= (byte & 0x7FU) << shift;
      if (byte < 0x80) break;
    }
    if (next_run_ == bytes_.size()) return false;
    is_listed_ = header & 1U;
    const size_t length = header >> 1U;
    const bool level_is_valid = (bytes_[next_run_] & (is_listed_ - 1)) <= 1;
    left_ = length << (3 * is_listed_);
    next_bit_ = 8 * next_run_;
    next_run_ += 1 + (is_listed_ * (length - 1));
    return level_is_valid && length > 0;
  }

  /// Bytes past the end read as zeros.
  [[nodiscard]] uint64_t word_at(size_t byte) const {
    uint64_t word = 0;
    if (byte + sizeof word <= bytes_.size()) [[likely]] {
      std::memcpy(&word, &bytes_[byte], sizeof word);
      return word;
    }
    for (size_t at = bytes_.size(); at > byte; --at) word = (word << 8U) | bytes_[at - 1];
    return word;
  }

  std::span<const uint8_t> bytes_;
  size_t next_run_ = 0;
  size_t next_bit_ = 0;   // Does not advance within a run that repeats one level.
  size_t left_ = 0;       // The unread levels of the current run.
  size_t is_listed_ = 0;  // 1 if the run lists its levels, and 0 if it repeats one.
};

}  // namespace edl
