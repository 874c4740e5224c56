// Rows of an embedding table, for serving. A RowBlock keeps its rows sorted by their hashes,
// `mix_bits(id)`, and indexes them by "range": the rows whose hashes have the same leading bits.
// A row's tag is the next 8 bits of its hash, which speeds up the search within a range. Its
// version is the model version at which it last changed.
#include "core/predictor/row_block.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace edl {
namespace {

/// How many leading bits of a hash pick its range. A range holds 16 to 32 rows on average.
unsigned range_bits(size_t rows) {
  return std::max<unsigned>(1, static_cast<unsigned>(std::bit_width(rows / 32)));
}

}  // namespace

// `floats_` holds each row's id, in the space of `id_floats` floats, and then its weights.
void RowList::reserve(size_t rows) {
  if (has_versions_) versions_.reserve(rows);
  floats_.reserve(rows * (id_floats + dim_));
}

void RowList::add(uint64_t id, int64_t version, std::span<const float> weights) {
  ++size_;
  if (has_versions_) versions_.push_back(version);
  floats_.resize(floats_.size() + id_floats);
  std::memcpy(&floats_[floats_.size() - id_floats], &id, sizeof id);
  floats_.insert(floats_.end(), weights.begin(), weights.end());
}

int64_t RowList::bytes() const {
  return static_cast<int64_t>(std::span(versions_).size_bytes() + std::span(floats_).size_bytes());
}

RowBlock::RowBlock(RowList sorted_rows)
    : rows_(std::move(sorted_rows)),
      shift_(64 - range_bits(rows_.size())),
      ranges_(size_t{1} << range_bits(rows_.size())) {
  size_t row = 0;
  for (size_t prefix = 0; prefix < ranges_.size(); ++prefix) {
    Range& range = ranges_[prefix];
    range.first_row = row;
    range.tags.fill(UINT8_MAX);
    for (; row < rows_.size(); ++row) {
      const uint64_t hash = mix_bits(rows_.id(row));
      if (hash >> shift_ != prefix) break;
      if (const size_t nth = row - range.first_row; nth < range.tags.size())
        range.tags[nth] = tag_of(hash);
    }
  }
}

RowBlock RowBlock::sorted(const RowList& rows) {
  PageVector<std::pair<uint64_t, size_t>> order(rows.size());
  for (size_t row = 0; row < rows.size(); ++row) order[row] = {mix_bits(rows.id(row)), row};
  std::ranges::sort(order, {}, &std::pair<uint64_t, size_t>::first);
  RowList result = rows.empty_like();
  result.reserve(rows.size());
  for (const auto& [hash, row] : order) result.add(rows, row);
  return RowBlock(std::move(result));
}

// Rows of `newer` replace those of `older`. Rows of a version up to `last_expired` are dropped.
RowBlock RowBlock::merged(const RowBlock& older, const RowBlock& newer, int64_t last_expired) {
  const RowList& old_rows = older.rows_;
  const RowList& new_rows = newer.rows_;
  RowList result = old_rows.empty_like();
  result.reserve(old_rows.size() + new_rows.size());
  const auto keep = [&](const RowList& from, size_t row) {
    if (from.version(row) > last_expired) result.add(from, row);
  };
  size_t old_row = 0;
  for (size_t new_row = 0; new_row < new_rows.size(); ++new_row) {
    const uint64_t id = new_rows.id(new_row);
    for (; old_row < old_rows.size() && mix_bits(old_rows.id(old_row)) <= mix_bits(id); ++old_row) {
      if (old_rows.id(old_row) != id) keep(old_rows, old_row);
    }
    keep(new_rows, new_row);
  }
  for (; old_row < old_rows.size(); ++old_row) keep(old_rows, old_row);
  return RowBlock(std::move(result));
}

int64_t RowBlock::bytes() const {
  return rows_.bytes() + static_cast<int64_t>(std::span(ranges_).size_bytes());
}

}  // namespace edl
