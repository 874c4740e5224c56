// Reads Parquet columns of one number or one string per record straight from their pages. A slice
// is the records that one call of `read` returns. A code is an index into a column's dictionary.
// A Presence is a slice's validity bitmap: it says which records are not null.
#include "core/arrow_module/flat_column.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>
#include <string>
#include <utility>

#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include "core/arrow_module/column_pages.h"

namespace edl {
namespace {

template <typename Type>
void decode_values(parquet::Decoder& decoder, std::span<typename Type::c_type> values) {
  const auto count = static_cast<int>(values.size());
  auto& typed = dynamic_cast<parquet::TypedDecoder<Type>&>(decoder);
  if (count > 0 && typed.Decode(values.data(), count) != count) refuse_column_length();
}

/// Collects string views, and keeps alive the memory that they point into.
class TextsBuilder {
 public:
  void reserve(size_t count) { views_.reserve(count); }

  /// Copies the strings, since their page's memory is reused for the next page.
  void add_strings(parquet::Decoder& decoder, int count) {
    std::array<parquet::ByteArray, 512> batch;
    while (count > 0) {
      const auto strings = std::span(batch).first(std::min<size_t>(count, batch.size()));
      decode_values<parquet::ByteArrayType>(decoder, strings);
      if (decoder.encoding() == parquet::Encoding::PLAIN) {
        copy_together(strings);
      } else {
        copy_each(strings);
      }
      count -= static_cast<int>(strings.size());
    }
  }

  void add_entries(const std::shared_ptr<const TextValues>& dictionary,
                   std::span<const int32_t> codes) {
    owners_->push_back(dictionary);
    for (const int32_t code : codes) views_.push_back(dictionary->views[code]);
  }

  [[nodiscard]] bool empty() const { return views_.empty(); }

  /// Returns the collected texts, padded with empty strings up to `count`.
  [[nodiscard]] std::shared_ptr<TextValues> take(size_t count) && {
    views_.resize(count);
    return std::make_shared<TextValues>(TextValues{std::move(views_), std::move(owners_)});
  }

 private:
  using Owners = std::vector<std::shared_ptr<const void>>;

  /// PLAIN-encoded strings lie in order in their page, with only their lengths between them, so one
  /// copy takes them all.
  void copy_together(std::span<const parquet::ByteArray> strings) {
    const uint8_t* first = strings.front().ptr;
    const auto copy = std::make_shared<std::string>(
        reinterpret_cast<const char*>(first), strings.back().ptr + strings.back().len - first);
    owners_->push_back(copy);
    const size_t start = views_.size();
    views_.resize(start + strings.size());
    std::ranges::transform(strings, &views_[start], [&, bytes = copy->data()](const auto& string) {
      return std::string_view(bytes + (string.ptr - first), string.len);
    });
  }

  void copy_each(std::span<const parquet::ByteArray> strings) {
    size_t size = 0;
    for (const parquet::ByteArray& string : strings) size += string.len;
    const auto copy = std::make_shared<std::string>(size, '\0');
    owners_->push_back(copy);
    char* next = copy->data();
    for (const parquet::ByteArray& string : strings) {
      views_.emplace_back(next, string.len);
      next = std::copy_n(reinterpret_cast<const char*>(string.ptr), string.len, next);
    }
  }

  std::vector<std::string_view> views_;
  std::shared_ptr<Owners> owners_ = std::make_shared<Owners>();
};

/// Returns a slice as codes if all its strings are in the dictionary. Some may not be, since
/// Parquet writers stop using a dictionary when it has grown too large.
class StringColumn final : public FlatColumn, ColumnPages {
 public:
  using ColumnPages::ColumnPages;

  ColumnValues read(int64_t records) override {
    records_ = records;
    codes_.reserve(records);
    const Presence presence = read_records(records);
    if (dictionary_ && texts_.empty()) {
      const auto null_code = static_cast<int32_t>(dictionary_->views.size() - 1);
      codes_.resize(records);
      return {.texts = dictionary_,
              .codes = presence.with_nulls(std::exchange(codes_, {}), null_code)};
    }
    const std::shared_ptr<TextValues> texts = std::exchange(texts_, {}).take(records);
    texts->views = presence.with_nulls(std::move(texts->views), {});
    return {.texts = texts};
  }

 private:
  void take_dictionary(parquet::Decoder& decoder, int count) override {
    TextsBuilder entries;
    entries.reserve(count + 1);
    entries.add_strings(decoder, count);
    dictionary_ = std::move(entries).take(count + 1);
  }

  void take_values(parquet::Decoder& decoder, size_t /*first*/, int count) override {
    texts_.reserve(records_);
    if (!codes_.empty()) texts_.add_entries(dictionary_, std::exchange(codes_, {}));
    texts_.add_strings(decoder, count);
  }

  void take_codes(std::span<const int32_t> codes, size_t /*first*/) override {
    if (texts_.empty()) {
      codes_.insert(codes_.end(), codes.begin(), codes.end());
    } else {
      texts_.add_entries(dictionary_, codes);
    }
  }

  std::shared_ptr<const TextValues> dictionary_;  // An empty entry at its end stands for the nulls.
  size_t records_ = 0;                            // The size of the slice that is being read.
  std::vector<int32_t> codes_;                    // The slice's values, while `texts_` is empty.
  TextsBuilder texts_;
};

/// A double would round an integer past 2⁵³, so a slice that has one is returned as decimal text.
bool are_exact_as_doubles(std::span<const int64_t> integers) {
  constexpr int64_t largest = (int64_t{1} << 53) - 1;
  int64_t beyond = 0;
  for (const int64_t integer : integers) beyond += integer > largest || integer < -largest ? 1 : 0;
  return beyond == 0;
}

ColumnValues digits_of(std::span<const int64_t> integers, const Presence& presence) {
  constexpr size_t max_digits = 20;  // With the sign.
  const auto digits = std::make_shared<std::vector<char>>(presence.present() * max_digits);
  std::vector<std::string_view> views(integers.size());
  char* next = digits->data();
  for (size_t i = 0; i < presence.present(); ++i) {
    char* end = std::to_chars(next, next + max_digits, integers[i]).ptr;
    views[i] = {std::exchange(next, end), end};
  }
  return {.texts = std::make_shared<TextValues>(
              TextValues{presence.with_nulls(std::move(views), {}), digits})};
}

/// Collects a slice as codes until a page is not dictionary-encoded, since codes are cheap to move.
template <typename Type>
class NumberColumn final : public FlatColumn, ColumnPages {
 public:
  using ColumnPages::ColumnPages;

  ColumnValues read(int64_t records) override {
    records_ = records;
    codes_.reserve(records);
    const Presence presence = read_records(records);
    if (numbers_.empty() && !converted_.empty()) {
      codes_.resize(records);
      const auto null_code = static_cast<int32_t>(converted_.size() - 1);
      return values_of(
          entries_at(converted_, presence.with_nulls(std::exchange(codes_, {}), null_code)));
    }
    switch_to_numbers();
    std::vector<Stored> numbers = std::exchange(numbers_, {});
    if constexpr (std::is_same_v<Stored, int64_t>) {
      if (!are_exact_as_doubles(numbers)) return digits_of(numbers, presence);
    }
    return values_of(presence.with_nulls<Number>(converted(std::move(numbers)), NAN));
  }

 private:
  using Stored = typename Type::c_type;
  using Number = std::conditional_t<std::is_same_v<Stored, float>, float, double>;

  /// A larger dictionary has too few uses of each entry to be worth a second copy in `converted_`.
  static constexpr int max_converted_entries = 1 << 15;

  static ColumnValues values_of(std::vector<float> numbers) {
    return {.floats = std::move(numbers)};
  }
  static ColumnValues values_of(std::vector<double> numbers) {
    return {.doubles = std::move(numbers)};
  }

  static std::vector<Number> converted(std::vector<Stored> numbers) {
    if constexpr (std::is_same_v<Stored, Number>) {
      return numbers;
    } else {
      return {numbers.begin(), numbers.end()};
    }
  }

  template <typename Entry>
  static std::vector<Entry> entries_at(const std::vector<Entry>& dictionary,
                                       std::span<const int32_t> codes) {
    std::vector<Entry> entries(codes.size());
    Entry* next = entries.data();
#pragma GCC unroll 4
    for (const int32_t code : codes) *next++ = dictionary[code];
    return entries;
  }

  /// Decodes the slice's `codes_` into `numbers_`, unless that has been done already.
  void switch_to_numbers() {
    if (!numbers_.empty()) return;
    numbers_ = entries_at(dictionary_, std::exchange(codes_, {}));
    numbers_.resize(records_);
  }

  void take_dictionary(parquet::Decoder& decoder, int count) override {
    dictionary_.resize(count);
    decode_values<Type>(decoder, dictionary_);
    if constexpr (std::is_same_v<Stored, int64_t>) {
      if (!are_exact_as_doubles(dictionary_)) return;
    }
    if (count > max_converted_entries) return;
    converted_.assign(dictionary_.begin(), dictionary_.end());
    converted_.push_back(NAN);
  }

  void take_values(parquet::Decoder& decoder, size_t first, int count) override {
    switch_to_numbers();
    decode_values<Type>(decoder, std::span(numbers_).subspan(first, count));
  }

  void take_codes(std::span<const int32_t> codes, size_t first) override {
    if (numbers_.empty()) {
      codes_.insert(codes_.end(), codes.begin(), codes.end());
    } else {
      std::ranges::copy(entries_at(dictionary_, codes), &numbers_[first]);
    }
  }

  std::vector<Stored> dictionary_;
  /// The dictionary as `Number`s, and then a NaN for the nulls. Empty if the dictionary is large,
  /// or if converting would round an entry.
  std::vector<Number> converted_;
  size_t records_ = 0;          // The size of the slice that is being read.
  std::vector<int32_t> codes_;  // The slice's values, while `numbers_` is empty.
  std::vector<Stored> numbers_;
};

}  // namespace

std::unique_ptr<FlatColumn> open_flat_column(parquet::RowGroupReader& group, int column,
                                             const Leaf& leaf) {
  const parquet::ColumnDescriptor& stored = *group.metadata()->schema()->Column(column);
  if (stored.max_repetition_level() > 0) return nullptr;
  const auto pages = [&] { return group.GetColumnPageReader(column); };
  if (leaf.holds_byte_strings && stored.physical_type() == parquet::Type::BYTE_ARRAY)
    return std::make_unique<StringColumn>(pages(), stored);
  if (!leaf.holds_native_numbers) return nullptr;
  switch (stored.physical_type()) {
    case parquet::Type::INT32:
      return std::make_unique<NumberColumn<parquet::Int32Type>>(pages(), stored);
    case parquet::Type::INT64:
      return std::make_unique<NumberColumn<parquet::Int64Type>>(pages(), stored);
    case parquet::Type::FLOAT:
      return std::make_unique<NumberColumn<parquet::FloatType>>(pages(), stored);
    case parquet::Type::DOUBLE:
      return std::make_unique<NumberColumn<parquet::DoubleType>>(pages(), stored);
    default:
      return nullptr;
  }
}

}  // namespace edl
