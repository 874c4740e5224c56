// The base class of the encoders that turn a data file's number and text cells into binary form. It
// splits a cell into values, and "observes" each: counts it in the statistics from which the
// column's type is inferred. A "word" is any text that is neither a number nor a missing value.
#include "core/import/value_encoder.h"

#include <algorithm>
#include <ranges>

#include <absl/container/flat_hash_set.h>

#include "core/base/hash.h"
#include "core/features/column_values.h"
#include "core/formats/amounts.h"
#include "core/formats/encoding.h"
#include "core/formats/image_codec.h"

namespace edl {
namespace {

constexpr size_t max_example_bytes = 256;

/// Parses `[a, b]` and `{a,b}`, as Spark and PostgreSQL print lists of strings. Only a column of id
/// sequences is parsed this way, since in other columns a text like `[deleted]` is a single value.
bool parse_unquoted_list(const Column& column, std::string_view text,
                         std::vector<std::string>& items) {
  if (!column.is_id_sequence || (!column.separator.empty() && column.separator != ","))
    return false;
  if (!(text.starts_with('[') && text.ends_with(']')) &&
      !(text.starts_with('{') && text.ends_with('}'))) {
    return false;
  }
  text = text.substr(1, text.size() - 2);
  if (text.find_first_of("[]{}") != std::string_view::npos) return false;
  items.clear();
  for (const auto item : std::views::split(text, ',')) items.emplace_back(item.begin(), item.end());
  return true;
}

/// A list literal has decimal points, even in a file whose other numbers have decimal commas.
void spell_with_decimal_commas(const Column& column, std::vector<std::string>& items) {
  if (column.kind == Column::Kind::category || column.kind == Column::Kind::id) return;
  for (std::string& item : items) {
    if (parse_double(item)) std::ranges::replace(item, '.', ',');
  }
}

}  // namespace

struct ValueEncoder::Seen {
  absl::flat_hash_set<uint64_t, std::identity> ids;  // The ids are hashes already.
  int64_t bytes = 0;
};

ValueEncoder::ValueEncoder(LayoutColumn layout, EncodingState& state)
    : ColumnEncoder(std::move(layout), state),
      first_values_wanted_(state.layout->profiles_all_columns ? max_first_values : 0),
      counts_repeats_(state.layout->possible_row_ids.contains(column().name)),
      seen_(layout_.max_distinct > 0 ? std::make_unique<Seen>() : nullptr) {}

ValueEncoder::~ValueEncoder() = default;

// `uses_fast_path_` is set once values need not be split at a separator, sampled, or checked for
// repeats. A text that is not a list is then returned as it is.
std::span<const std::string_view> ValueEncoder::texts_of(const Cell& cell) {
  if (cell.kind != Cell::Kind::text || !uses_fast_path_) return list_of(cell);
  const std::string_view text = trimmed(cell.text);
  if (!text.empty() && opens_list(text.front())) return list_of(cell);
  ++stats_.cells;
  if (note_if_missing(text)) return {};
  stats_.add_length(1);
  return {&cell.text, 1};
}

bool ValueEncoder::note_if_missing(std::string_view text) {
  if (!state_.missing.contains(text)) return false;
  stats_.blanks += text.empty() ? 1 : 0;
  if (text != "NA") return true;
  ++stats_.na_cells;
  return !column().na_is_category;
}

std::span<const std::string_view> ValueEncoder::items_of(const Cell& cell) {
  items_.clear();
  // `is_stated_missing` tests for the job's `data.missing_values`.
  const auto spell = [&](auto numbers) {
    for (const auto number : numbers)
      items_.push_back(std::isnan(number) || is_stated_missing(number) ? "" : number_text(number));
  };
  if (cell.kind == Cell::Kind::numbers) {
    spell(cell.numbers);
  } else if (cell.kind == Cell::Kind::doubles) {
    spell(cell.doubles);
  } else if (cell.kind == Cell::Kind::text || cell.kind == Cell::Kind::texts) {
    const auto texts = cell.kind == Cell::Kind::text ? std::span(&cell.text, 1) : cell.texts;
    const bool may_be_list = texts.size() == 1 && column().reads_money_and_lists &&
                             layout_.role != LayoutColumn::Role::label;
    if (!may_be_list) return texts;
    const std::string_view text = trimmed(texts[0]);
    if (!parse_list_literal(text, items_) &&
        (cell.kind != Cell::Kind::text || !parse_unquoted_list(column(), text, items_))) {
      return texts;
    }
    if (state_.numbers.decimal == ',') spell_with_decimal_commas(column(), items_);
  } else {
    stats_.has_sparse_pairs |= cell.kind == Cell::Kind::pairs;
    stats_.images += cell.kind == Cell::Kind::pairs ? 0 : 1;
  }
  item_views_.assign(items_.begin(), items_.end());
  return item_views_;
}

std::span<const std::string_view> ValueEncoder::list_of(const Cell& cell) {
  uses_fast_path_ = first_values_wanted_ == 0 && !counts_repeats_ && column().separator.empty();
  if (cell.kind == Cell::Kind::missing) {
    ++stats_.blanks;
    return {};
  }
  ++stats_.cells;
  views_.clear();
  const std::span<const std::string_view> items = items_of(cell);
  stats_.lists_without_separator += items.size() > 1 ? 1 : 0;
  for (const std::string_view item : items) {
    if (!uses_fast_path_) sample(trimmed(item));
    split(item);
  }
  if (views_.size() == 1 && note_if_missing(trimmed(views_[0]))) views_.clear();
  if (!views_.empty()) stats_.add_length(std::ssize(views_));
  return views_;
}

// Adds a value to the column's count of repeats and to its sample of first values, where wanted.
void ValueEncoder::sample(std::string_view text) {
  if (state_.missing.is_missing_in_number_column(text)) return;
  if (counts_repeats_) stats_.repeats.add(hash_text(normalized_category(text, scratch_)));
  if (first_values_wanted_ == 0) return;
  // The separator of a sequence of ids, such as a user's clicks, is settled from this sample. Texts
  // without one are skipped, since in a log sorted by time the first sequences have only one item.
  if (column().is_id_sequence && !column().separator.empty() && !layout_.type_is_inferred &&
      text.find_first_of("|;, ") == std::string_view::npos) {
    return;
  }
  --first_values_wanted_;
  stats_.add_first_value(text);
}

ValueEncoder::Reading ValueEncoder::observe_amount(std::string_view text) {
  const std::string_view bare = trimmed(text);
  // An amount, such as `$1,200` or `12%`, has a byte outside ASCII or below '0'.
  const auto is_mark = [](char byte) { return static_cast<signed char>(byte) < '0'; };
  const std::optional<Amount> amount =
      std::ranges::any_of(bare, is_mark) ? parse_amount(bare, state_.numbers) : std::nullopt;
  if (!amount) return {.is_word = observe_other(text)};
  stats_.money_or_percent_values += amount->has_unit ? 1 : 0;
  return {.number = observe(amount->number)};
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

// Counts a text that is not a number. Returns true for a word, and false for a missing value.
bool ValueEncoder::observe_other(std::string_view text) {
  if (text.size() >= least_blob_bytes) {
    if (is_encoded_image(text)) {
      ++stats_.images;
      return true;
    }
    if (stats_.first_binary_value_bytes == 0 &&
        (text.find('\0') != std::string_view::npos || !is_utf8(text))) {
      stats_.first_binary_value_bytes = std::ssize(text);
    }
  }
  text = trimmed(text);
  if (state_.missing.is_missing_in_number_column(text)) return false;
  stats_.booleans += parse_boolean(text) ? 1 : 0;
  if (stats_.non_numbers++ == 0) {
    stats_.first_non_number = text.substr(0, max_example_bytes);
    stats_.first_non_number_place = {
        .file = *state_.file,
        .line = state_.location->line,
        .source = std::string(state_.location->line_text.substr(0, max_example_bytes))};
  }
  return true;
}

uint64_t ValueEncoder::id_of(std::string_view text) {
  return column().kind == Column::Kind::id ? hash_text(normalized_value(column(), text, scratch_))
                                           : note_category(text);
}

uint64_t ValueEncoder::note_category(std::string_view text) {
  if (!is_ascii_text(text) && !is_utf8(text)) {
    return note_category(decode_value(text, state_.encoding, *state_.file));
  }
  const uint64_t id = hash_text(normalized_value(column(), text, scratch_));
  note_id(id, text);
  return id;
}

void ValueEncoder::stop_keeping_categories() { seen_.reset(); }

void ValueEncoder::prefetch_id(uint64_t id) const { seen_->ids.prefetch(id); }

void ValueEncoder::note_id(uint64_t id, std::string_view text) {
  if (!keeps_categories() || seen_->ids.contains(id)) return;
  seen_->ids.insert(id);
  stats_.distinct[id] = text;
  seen_->bytes += std::ssize(normalized_category(text, scratch_));
  if (stats_.is_too_many(seen_->ids.size(), seen_->bytes)) {
    stop_keeping_categories();
    stats_.too_many_distinct = true;
  }
}

}  // namespace edl
