// Encodes a column of categories or ids during import: each value is stored as the hash of its
// text, called its id. To *note* a value is to add it to the distinct values in the column's
// statistics, which is done while `keeps_categories()`. A *word* is a text that is no number. If
// the column's type is only inferred, the statistics must also count its numbers and words.
// `uses_fast_path()` means that values need no splitting, sampling or counting of repeats.
#include <algorithm>
#include <mutex>
#include <utility>

#include "core/arrow/columnar.h"
#include "core/base/hash.h"
#include "core/base/mapped.h"
#include "core/import/value_encoder.h"

namespace edl {
namespace {

class HashEncoder final : public ValueEncoder {
 public:
  HashEncoder(const LayoutColumn& layout, EncodingState& state) : ValueEncoder(layout, state) {}

  bool encode(const Cell& cell) override {
    const bool is_good = encode_without_noting(cell);
    note_last_word();
    return is_good;
  }

  /// Encodes adjacent columns of one record. Their values are noted only after all are encoded, so
  /// that the columns' cache misses overlap.
  bool encode_run(std::span<const BoundCell> run) override {
    const auto of = [](const BoundCell& bound) { return static_cast<HashEncoder*>(bound.encoder); };
    size_t good = 0;
    bool any_notes = false;
    for (; good < run.size() && of(run[good])->encode_without_noting(*run[good].cell); ++good)
      any_notes |= of(run[good])->keeps_categories();
    for (const BoundCell& bound : run.first(any_notes ? good : 0)) of(bound)->note_last_word();
    return good == run.size();
  }

 private:
  /// A placeholder id for a *slow* dictionary entry, which needs `encode_text` at each occurrence.
  static constexpr uint64_t slow_entry = 1;

  [[gnu::always_inline]] bool encode_without_noting(const Cell& cell) {
    // Most cells of a click log are empty, or one token that needs no normalising.
    if (!column().is_list && take_blank(cell)) {
      state_.bytes.put(no_id);
      return true;
    }
    if (column().is_list || column().reads_boolean_words || !is_single_text(cell) ||
        !is_normalized_word(cell.text))
      return encode_other(cell);
    count_single();
    const uint64_t id = id_of_normalized_word(cell.text);
    state_.bytes.put(id);
    if (keeps_categories()) {
      prefetch_id(id);
      last_word_ = cell.text;
      last_id_ = id;
    }
    return true;
  }

  /// A cell with no word leaves `last_word_` set: noting a word twice costs less than a branch.
  void note_last_word() {
    if (keeps_categories() && !last_word_.empty()) note_id(last_id_, last_word_);
  }

  bool encode_texts(std::span<const std::string_view> texts, std::span<uint64_t> stored) override {
    if (column().reads_boolean_words || !uses_fast_path())
      return ValueEncoder::encode_texts(texts, stored);
    int64_t blanks = 0;
    int64_t words = 0;
    for (size_t i = 0; i < texts.size(); ++i) {
      const std::string_view text = texts[i];
      if (text.empty()) {
        ++blanks;
        stored[i] = no_id;
      } else if (is_single_value(text) && is_normalized_word(text)) {
        if (words++ == 0) stats_.add_length(1);
        stored[i] = id_of_normalized_word(text);
        note_id(stored[i], text);
      } else if (!encode_text(text, stored[i])) {
        return false;
      }
    }
    stats_.cells += blanks + words;
    stats_.blanks += blanks;
    return true;
  }

  /// Encodes a dictionary-encoded Arrow column. Most cells need only a lookup in an array of the
  /// entries' ids, which all threads share. That array is much smaller than the base class's
  /// per-thread caches of entries, and is filled sequentially.
  bool encode_codes(const TextValues& dictionary, std::span<const int32_t> codes,
                    std::span<uint64_t> stored) override {
    const std::vector<uint64_t>& ids = dictionary.as_ids->ids;
    const size_t entries = dictionary.views.size();
    const bool may_look_up =
        !column().reads_boolean_words &&
        (!keeps_categories() || std::cmp_greater(entries, layout_.max_distinct));
    if (may_look_up)
      std::call_once(dictionary.as_ids->is_made,
                     [&] { dictionary.as_ids->ids = ids_of(dictionary); });
    if (!may_look_up || ids.empty()) return ValueEncoder::encode_codes(dictionary, codes, stored);

    size_t first = 0;
    for (; first < codes.size() && !needs_only_counts(); ++first) {
      if (!encode_text(dictionary.views[codes[first]], stored[first])) return false;
    }
    return look_up(dictionary, codes.subspan(first), stored.subspan(first));
  }

  /// Whether a word now only raises counters in the statistics. False while they still keep example
  /// values or distinct values, or have yet to record their first word or `first_length`, the
  /// number of values in their first nonblank cell.
  [[nodiscard]] bool needs_only_counts() const {
    return uses_fast_path() && !keeps_categories() && stats_.first_length > 0 &&
           (!layout_.type_is_inferred || stats_.non_numbers > 0);
  }

  /// The id of each entry that is blank or can be hashed as it stands, and `slow_entry` for any
  /// other. Empty if the slow entries may fill many cells: over an eighth of a large dictionary,
  /// or any entry of a small one.
  [[nodiscard]] std::vector<uint64_t> ids_of(const TextValues& dictionary) const {
    std::vector<uint64_t> ids = mapped(dictionary.views, [&](std::string_view text) {
      if (text.empty()) return no_id;
      // For type inference, its letters must rule out a number, and its length a boolean or a blob.
      const bool is_hashable =
          is_single_value(text) && is_normalized_word(text) &&
          (!layout_.type_is_inferred || (has_letter_of_word(text) && has_length_of_word(text)));
      const uint64_t id = is_hashable ? hash_text(text) : no_id;
      return id == no_id ? slow_entry : id;
    });
    const size_t slow = std::ranges::count(ids, slow_entry);
    constexpr size_t large_dictionary_size = 256;
    const size_t max_slow = ids.size() < large_dictionary_size ? 0 : ids.size() / 8;
    return slow > max_slow ? std::vector<uint64_t>() : std::move(ids);
  }

  bool look_up(const TextValues& dictionary, std::span<const int32_t> codes,
               std::span<uint64_t> stored) {
    const uint64_t* ids = dictionary.as_ids->ids.data();
    int64_t blanks = 0;
    int64_t slow = 0;
    for (size_t i = 0; i < stored.size(); i += 8) __builtin_prefetch(&stored[i], 1, 2);
    // With no more entries than cells, `ids` is soon in the CPU's cache without prefetching.
    if (dictionary.views.size() > codes.size()) {
#pragma GCC unroll 4
      for (const int32_t code : codes) __builtin_prefetch(ids + code, 0, 2);
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < codes.size(); ++i) stored[i] = ids[codes[i]];
    for (size_t i = 0; i < codes.size(); ++i) {
      blanks += static_cast<int64_t>(stored[i] == no_id);
      slow += static_cast<int64_t>(stored[i] == slow_entry);
    }
    const int64_t looked_up = std::ssize(codes) - slow;
    stats_.cells += looked_up;
    stats_.blanks += blanks;
    if (layout_.type_is_inferred) stats_.non_numbers += looked_up - blanks;
    for (size_t i = 0; slow > 0; ++i) {
      if (stored[i] != slow_entry) continue;
      if (!encode_text(dictionary.views[codes[i]], stored[i])) return false;
      --slow;
    }
    return true;
  }

  [[gnu::always_inline]] uint64_t id_of_normalized_word(std::string_view text) {
    if (layout_.type_is_inferred) observe_likely_word(text);
    return hash_text(text);
  }

  [[gnu::noinline]] bool encode_other(const Cell& cell) {
    const std::span<const std::string_view> texts = texts_of(cell);
    if (layout_.type_is_inferred) {
      for (const std::string_view text : texts) observe_likely_word(text);
    }
    if (column().is_list) {
      if (is_too_long(texts.size())) return refuse_length(texts.size());
      const auto is_given = [&](std::string_view text) { return !is_missing(trimmed(text)); };
      const bool is_id_sequence = column().is_id_sequence;
      state_.bytes.put<uint32_t>(is_id_sequence ? std::ssize(texts)
                                                : std::ranges::count_if(texts, is_given));
      for (const std::string_view text : texts) {
        if (is_given(text)) {
          state_.bytes.put(id_of(trimmed(text)));
        } else if (is_id_sequence) {
          state_.bytes.put(no_id);
        }
      }
      return true;
    }
    // A list does not fit a column of single values. Unless refused, it counts as missing.
    if (texts.size() > 1 && column().refuses_unfit_values) {
      return refuse("holds a list here, and single values in the training data",
                    "give one value, or train on data that has lists");
    }
    state_.bytes.put(texts.size() == 1 ? id_of(trimmed(texts[0])) : no_id);
    return true;
  }

  /// This view dangles once its record is gone. That is safe, since `note_id` reads the text only
  /// the first time that it sees the id, which is during that record. An exception could skip that
  /// first call, but it also ends the import.
  std::string_view last_word_;
  uint64_t last_id_ = no_id;
};

}  // namespace

std::unique_ptr<ColumnEncoder> make_hash_encoder(const LayoutColumn& column, EncodingState& state) {
  return std::make_unique<HashEncoder>(column, state);
}

}  // namespace edl
