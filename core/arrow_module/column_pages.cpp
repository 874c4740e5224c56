// Decodes the pages of a Parquet column that is not nested in a list. `levels` are Parquet's
// definition levels, which mark the nulls, and `codes` are indices into the column's dictionary.
#include "core/arrow_module/column_pages.h"

#include <algorithm>
#include <array>
#include <cstring>

#include <parquet/schema.h>

#include "core/arrow_module/column_values.h"
#include "core/arrow_module/status.h"
#include "core/base/error.h"

namespace edl {
namespace {

using Bytes = std::span<const uint8_t>;
using parquet::Encoding;

[[noreturn]] void refuse_levels() { throw IoError("a page's record of its nulls is malformed"); }

/// Removes the first `count` bytes, and returns them.
Bytes take_level_bytes(Bytes& bytes, int64_t count) {
  if (count < 0 || count > std::ssize(bytes)) refuse_levels();
  return std::exchange(bytes, bytes.subspan(count)).first(count);
}

}  // namespace

// Returns a bitmap of the records that are not null. `unread_` counts the current page's records
// that are left, and `values_` is the page's decoder, or null if the page holds codes.
Presence ColumnPages::read_records(size_t records) {
  Presence presence(records);
  while (presence.records() < records) {
    while (unread_ == 0) next_page();
    const size_t count = std::min<size_t>(unread_, records - presence.records());
    const size_t first = presence.present();
    read_levels(count, presence);
    unread_ -= static_cast<int>(count);
    const auto present = static_cast<int>(presence.present() - first);
    if (present == 0) continue;
    if (values_) {
      take_values(*values_, first, present);
    } else {
      read_codes(first, present);
    }
  }
  return presence;
}

void ColumnPages::next_page() {
  page_ = pages_->NextPage();
  if (!page_) refuse_column_length();
  if (page_->type() == parquet::PageType::DICTIONARY_PAGE) {
    start_dictionary(static_cast<const parquet::DictionaryPage&>(*page_));
    return;
  }
  const bool is_version_1 = page_->type() == parquet::PageType::DATA_PAGE;
  if (!is_version_1 && page_->type() != parquet::PageType::DATA_PAGE_V2) return;
  const auto& page = static_cast<const parquet::DataPage&>(*page_);
  if (page.num_values() < 0) refuse_column_length();
  unread_ = page.num_values();
  if (unread_ == 0) return;
  bits_.reset();  // Decodes the levels in place of `levels_` if they are run-length encoded bits.
  start_values(page.encoding(), is_version_1
                                    ? start_levels(static_cast<const parquet::DataPageV1&>(page))
                                    : start_levels(static_cast<const parquet::DataPageV2&>(page)));
}

void ColumnPages::start_dictionary(const parquet::DictionaryPage& page) {
  constexpr int least_entry_bytes = 4;
  if (dictionary_size_ || page.num_values() < 0 ||
      page.num_values() > page.size() / least_entry_bytes ||
      (page.encoding() != Encoding::PLAIN && page.encoding() != Encoding::PLAIN_DICTIONARY)) {
    throw IoError("its dictionary is malformed");
  }
  const auto entries =
      parquet::MakeDecoder(column_.physical_type(), Encoding::PLAIN, &column_, memory_pool());
  entries->SetData(page.num_values(), page.data(), page.size());
  take_dictionary(*entries, page.num_values());
  dictionary_size_ = page.num_values();
  codes_ = parquet::MakeDictDecoder<parquet::Int32Type>(nullptr, memory_pool());
}

Bytes ColumnPages::start_levels(const parquet::DataPageV1& page) {
  Bytes bytes(page.data(), page.size());
  const int16_t present_level = column_.max_definition_level();
  const Encoding::type encoding = page.definition_level_encoding();
  if (present_level == 1 && encoding == Encoding::RLE) {
    int32_t size = 0;
    std::memcpy(&size, take_level_bytes(bytes, sizeof size).data(), sizeof size);
    bits_.emplace(take_level_bytes(bytes, size));
  } else if (present_level > 0) {
    take_level_bytes(bytes,
                     levels_.SetData(encoding, present_level, unread_, page.data(), page.size()));
  }
  return bytes;
}

Bytes ColumnPages::start_levels(const parquet::DataPageV2& page) {
  Bytes bytes(page.data(), page.size());
  take_level_bytes(bytes, page.repetition_levels_byte_length());
  const Bytes levels = take_level_bytes(bytes, page.definition_levels_byte_length());
  const int16_t present_level = column_.max_definition_level();
  if (present_level == 1) {
    bits_.emplace(levels);
  } else if (present_level > 0) {
    levels_.SetDataV2(static_cast<int32_t>(levels.size()), present_level, unread_, levels.data());
  }
  return bytes;
}

void ColumnPages::start_values(Encoding::type encoding, Bytes bytes) {
  values_.reset();
  parquet::Decoder* decoder = codes_.get();
  if (encoding != Encoding::RLE_DICTIONARY && encoding != Encoding::PLAIN_DICTIONARY) {
    values_ = parquet::MakeDecoder(column_.physical_type(), encoding, &column_, memory_pool());
    decoder = values_.get();
  }
  if (decoder == nullptr) throw IoError("its dictionary is missing");
  decoder->SetData(unread_, bytes.data(), static_cast<int>(bytes.size()));
}

void ColumnPages::read_levels(size_t count, Presence& presence) {
  if (bits_) {
    // The decoding loop works on local copies, which can stay in registers. The originals could
    // not, since the bytes that the loop writes might alias them.
    BitRuns runs = *bits_;
    Presence bits = std::move(presence);
    if (!runs.read(count, bits)) refuse_levels();
    presence = std::move(bits);
    bits_ = runs;
    return;
  }
  const int16_t present_level = column_.max_definition_level();
  std::array<int16_t, Presence::max_added_bits> levels{};
  while (count > 0) {
    const auto taken = static_cast<int>(std::min(count, levels.size()));
    uint64_t bits = ~uint64_t{0};
    if (present_level > 0) {
      if (levels_.Decode(taken, levels.data()) != taken) refuse_levels();
      for (int i = taken - 1; i >= 0; --i)
        bits = (bits << 1U) | static_cast<uint64_t>(levels[i] == present_level);
    }
    presence.add(bits, taken);
    count -= taken;
  }
}

void ColumnPages::read_codes(size_t first, int count) {
  std::array<int32_t, 1024> batch;
  while (count > 0) {
    const auto codes = std::span(batch).first(std::min<size_t>(count, batch.size()));
    const auto size = static_cast<int>(codes.size());
    if (codes_->DecodeIndices(size, codes.data()) != size) refuse_column_length();
    uint32_t largest = 0;
    for (const int32_t code : codes) largest = std::max(largest, static_cast<uint32_t>(code));
    if (largest >= *dictionary_size_) refuse_dictionary_index();
    take_codes(codes, first);
    first += codes.size();
    count -= size;
  }
}

}  // namespace edl
