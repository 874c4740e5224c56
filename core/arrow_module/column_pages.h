// Walks through the pages of a Parquet column that is not nested in a list. Arrow reads, checks and
// decompresses the pages.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/encoding.h>

#include "core/arrow_module/presence.h"

namespace edl {

class ColumnPages {
 public:
  ColumnPages(std::unique_ptr<parquet::PageReader> pages, const parquet::ColumnDescriptor& column)
      : pages_(std::move(pages)), column_(column) {}
  virtual ~ColumnPages() = default;

 protected:
  /// Reads the next records, and hands their values to the `take_` functions, page by page. Returns
  /// which records are not null.
  Presence read_records(size_t records);

  /// `decoder` gives `count` values. Their memory is valid only during the call.
  virtual void take_dictionary(parquet::Decoder& decoder, int count) = 0;
  /// `first` is the number of values that this call of `read_records` has handed over so far.
  virtual void take_values(parquet::Decoder& decoder, size_t first, int count) = 0;
  /// Takes dictionary-encoded values. Each code is a valid index into the dictionary.
  virtual void take_codes(std::span<const int32_t> codes, size_t first) = 0;

 private:
  void next_page();
  void start_dictionary(const parquet::DictionaryPage& page);
  /// Both overloads return the bytes of the page's values, which follow its definition levels.
  std::span<const uint8_t> start_levels(const parquet::DataPageV1& page);
  std::span<const uint8_t> start_levels(const parquet::DataPageV2& page);
  void start_values(parquet::Encoding::type encoding, std::span<const uint8_t> bytes);
  void read_levels(size_t count, Presence& presence);
  void read_codes(size_t first, int count);

  std::unique_ptr<parquet::PageReader> pages_;
  const parquet::ColumnDescriptor& column_;
  std::optional<uint32_t> dictionary_size_;

  std::shared_ptr<parquet::Page> page_;
  int unread_ = 0;  // The page's records that have not been read.
  /// Definition levels come from `bits_` if they are one bit wide and run-length encoded, and
  /// otherwise from `levels_`.
  std::optional<BitRuns> bits_;
  parquet::LevelDecoder levels_;
  /// The page's values come from `values_`, or if that is null from `codes_`.
  std::unique_ptr<parquet::Decoder> values_;
  std::unique_ptr<parquet::DictDecoder<parquet::Int32Type>> codes_;
};

}  // namespace edl
