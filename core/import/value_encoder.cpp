#include "core/import/value_encoder.h"

#include <absl/container/flat_hash_set.h>

#include "core/base/hash.h"
#include "core/formats/encoding.h"
#include "core/formats/image_codec.h"

namespace edl {
namespace {

constexpr size_t least_blob_bytes = 48;
constexpr size_t max_remembered_bytes = 256;

}  // namespace

struct ValueEncoder::Seen {
  absl::flat_hash_set<uint64_t, std::identity> ids;  // They are hashes already.
  int64_t bytes = 0;
  bool too_many = false;
};

ValueEncoder::ValueEncoder(LayoutColumn layout, EncodingState& state)
    : ColumnEncoder(std::move(layout), state),
      seen_(layout_.max_distinct > 0 ? std::make_unique<Seen>() : nullptr) {}

ValueEncoder::~ValueEncoder() = default;

std::span<const std::string_view> ValueEncoder::list_of(const Cell& cell) {
  if (cell.kind == Cell::Kind::missing) return {};
  ++stats_.cells;
  views_.clear();
  if (cell.kind == Cell::Kind::numbers) {
    number_texts_.clear();
    for (const float number : cell.numbers) {
      number_texts_.push_back(std::isnan(number) ? "" : number_text(number));
    }
    views_.assign(number_texts_.begin(), number_texts_.end());
  } else if (cell.kind == Cell::Kind::texts) {
    for (const std::string_view text : cell.texts) split(text);
  } else if (cell.kind == Cell::Kind::text) {
    split(cell.text);
  } else {
    stats_.has_pairs |= cell.kind == Cell::Kind::pairs;
    stats_.images += cell.kind == Cell::Kind::pairs ? 0 : 1;
  }
  if (views_.size() == 1 && state_.missing.contains(trimmed(views_[0]))) views_.clear();
  if (!views_.empty()) stats_.add_length(std::ssize(views_));
  return views_;
}

void ValueEncoder::split(std::string_view text) {
  const std::string& separator = column().separator;
  const bool at_spaces = separator == " ";
  for (size_t end = text.find(separator); !separator.empty() && end != std::string_view::npos;
       end = text.find(separator)) {
    if (end > 0 || !at_spaces) views_.push_back(text.substr(0, end));
    text.remove_prefix(end + separator.size());
  }
  if (!text.empty() || !at_spaces) views_.push_back(text);
}

bool ValueEncoder::observe_other(std::string_view text) {
  if (text.size() >= least_blob_bytes) {
    if (is_encoded_image(text)) {
      ++stats_.images;
      return true;
    }
    if (stats_.blob_bytes == 0 && (text.find('\0') != std::string_view::npos || !is_utf8(text))) {
      stats_.blob_bytes = std::ssize(text);
    }
  }
  text = trimmed(text);
  if (state_.missing.contains_among_numbers(text)) return false;
  if (stats_.words++ == 0) {
    stats_.first_word = text.substr(0, max_remembered_bytes);
    stats_.first_word_place = {
        .file = *state_.file,
        .line = state_.location->line,
        .source = std::string(state_.location->source.substr(0, max_remembered_bytes))};
  }
  return true;
}

uint64_t ValueEncoder::note_category(std::string_view text) {
  if (!is_ascii_text(text) && !is_utf8(text)) {
    return note_category(decode_value(text, state_.encoding, *state_.file));
  }
  const uint64_t id = hash_text(plain_category(text, scratch_));
  if (!seen_ || seen_->too_many || seen_->ids.contains(id)) return id;
  seen_->ids.insert(id);
  stats_.distinct[id] = text;
  seen_->bytes += std::ssize(plain_category(text, scratch_));
  if (stats_.is_too_many(seen_->ids.size(), seen_->bytes)) {
    *seen_ = {.too_many = true};
    stats_.too_many_distinct = true;
  }
  return id;
}

}  // namespace edl
