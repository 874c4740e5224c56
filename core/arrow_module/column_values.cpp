// Converts Arrow's nested and typed arrays to columns of numbers or texts. A *leaf* is a field that
// has no fields of its own, and a *slice* is a batch of records that is converted at once.
#include "core/arrow_module/column_values.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include <arrow/array.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>
#include <arrow/extension_type.h>

#include "core/arrow_module/status.h"
#include "core/base/error.h"

namespace edl {
namespace {

using ArrayPointer = std::shared_ptr<arrow::Array>;
using TypePointer = std::shared_ptr<arrow::DataType>;

bool is_byte_string(arrow::Type::type id) {
  return arrow::is_base_binary_like(id) || arrow::is_binary_view_like(id);
}

bool is_any_list(arrow::Type::type id) {
  return arrow::is_list_like(id) || arrow::is_list_view(id);
}

/// Whether Parquet's own number types (signed integers, float and double) hold the type unchanged.
bool is_native_number(arrow::Type::type id) {
  return arrow::is_signed_integer(id) || id == arrow::Type::UINT8 || id == arrow::Type::UINT16 ||
         id == arrow::Type::FLOAT || id == arrow::Type::DOUBLE;
}

bool is_readable_scalar(arrow::Type::type id) {
  return id == arrow::Type::NA || id == arrow::Type::DURATION || is_byte_string(id) ||
         arrow::is_fixed_size_binary(id) || (arrow::is_primitive(id) && !arrow::is_interval(id));
}

void add_leaves(const arrow::DataType& type, Leaf leaf, bool in_list, std::vector<Leaf>& leaves) {
  if (type.id() == arrow::Type::EXTENSION) {
    const TypePointer& storage = static_cast<const arrow::ExtensionType&>(type).storage_type();
    // An extension type stored as a struct, such as a variant or a variable-shape tensor, is
    // unreadable: its fields mean nothing one by one.
    if (storage->id() == arrow::Type::STRUCT) {
      leaf.description = {leaf.description.name, type.ToString(), /*is_readable=*/false};
    }
    add_leaves(*storage, std::move(leaf), in_list, leaves);
  } else if (type.id() == arrow::Type::STRUCT) {
    for (int i = 0; i < type.num_fields(); ++i) {
      Leaf child = leaf;
      child.description.name += '.' + type.field(i)->name();
      child.path.push_back(i);
      add_leaves(*type.field(i)->type(), std::move(child), in_list, leaves);
    }
  } else if (is_any_list(type.id())) {
    add_leaves(*type.field(0)->type(), std::move(leaf), /*in_list=*/true, leaves);
  } else {
    const arrow::Type::type id =
        type.id() == arrow::Type::DICTIONARY
            ? static_cast<const arrow::DictionaryType&>(type).value_type()->id()
            : type.id();
    ColumnDescription& description = leaf.description;
    if (description.is_readable) description.type = type.ToString();
    description.is_readable = description.is_readable && is_readable_scalar(id);
    description.holds_strings =
        !in_list && (arrow::is_string(id) || id == arrow::Type::STRING_VIEW);
    leaf.holds_byte_strings = !in_list && is_byte_string(id);
    leaf.holds_native_numbers = !in_list && is_native_number(id);
    leaves.push_back(std::move(leaf));
  }
}

arrow::Result<ArrayPointer> cast_to(const arrow::Array& array, const TypePointer& type) {
  arrow::compute::ExecContext context(memory_pool());
  return arrow::compute::Cast(array, type, arrow::compute::CastOptions::Safe(), &context);
}

template <typename Number, typename Stored = Number>
std::vector<Number> numbers_of(const arrow::Array& array) {
  const auto* first = array.data()->GetValues<Stored>(1);
  std::vector<Number> numbers(first, first + array.length());
  if (array.null_count() == 0) return numbers;
  const uint8_t* is_valid = array.null_bitmap_data();
  const int64_t offset = array.offset();
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    // Indexing avoids a branch, which the CPU would mispredict on scattered nulls.
    const std::array<Number, 2> choices = {NAN, numbers[i]};
    numbers[i] = choices[static_cast<size_t>(arrow::bit_util::GetBit(is_valid, offset + i))];
  }
  return numbers;
}

template <typename Strings>
std::shared_ptr<TextValues> views_of(const ArrayPointer& array) {
  const auto& strings = static_cast<const Strings&>(*array);
  auto texts = std::make_shared<TextValues>();
  texts->bytes = array;
  texts->views.resize(strings.length());
  const bool has_nulls = strings.null_count() > 0;
  for (int64_t i = 0; i < strings.length(); ++i) {
    if (!has_nulls || strings.IsValid(i)) texts->views[i] = strings.GetView(i);
  }
  return texts;
}

std::shared_ptr<TextValues> texts_of(const ArrayPointer& array) {
  const arrow::Type::type id = array->type_id();
  if (arrow::is_binary_like(id)) return views_of<arrow::BinaryArray>(array);
  if (arrow::is_large_binary_like(id)) return views_of<arrow::LargeBinaryArray>(array);
  if (arrow::is_binary_view_like(id)) return views_of<arrow::BinaryViewArray>(array);
  if (id == arrow::Type::FIXED_SIZE_BINARY) return views_of<arrow::FixedSizeBinaryArray>(array);
  return texts_of(value_of(cast_to(*array, arrow::large_utf8())));
}

/// Drops a timestamp's zone. Arrow stores such a timestamp in UTC, and a time without a zone is
/// later parsed as UTC too.
std::shared_ptr<TextValues> texts_of_times(ArrayPointer array) {
  if (array->type_id() == arrow::Type::TIMESTAMP) {
    const auto unit = static_cast<const arrow::TimestampType&>(*array->type()).unit();
    array = value_of(array->View(arrow::timestamp(unit)));
  }
  std::shared_ptr<TextValues> texts = texts_of(array);
  // Trailing zeros are cut from the fraction, so that a time's text does not depend on its unit.
  for (std::string_view& time : texts->views) {
    if (time.find('.') == std::string_view::npos) continue;
    time = time.substr(0, time.find_last_not_of('0') + 1);
    if (time.ends_with('.')) time.remove_suffix(1);
  }
  return texts;
}

std::shared_ptr<TextValues> texts_of_uuids(const ArrayPointer& storage) {
  constexpr std::string_view pattern = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  std::shared_ptr<TextValues> texts = texts_of(storage);
  auto spelt = std::make_shared<std::string>();
  spelt->reserve(texts->views.size() * pattern.size());
  for (std::string_view& uuid : texts->views) {
    if (uuid.empty()) continue;
    size_t digit = 0;
    for (const char mark : pattern) {
      const unsigned byte = static_cast<unsigned char>(uuid[digit / 2]);
      *spelt += mark == '-' ? '-' : "0123456789abcdef"[digit++ % 2 == 0 ? byte / 16 : byte % 16];
    }
    uuid = std::string_view(*spelt).substr(spelt->size() - pattern.size());
  }
  texts->bytes = spelt;
  return texts;
}

std::vector<double> seconds_of(const arrow::Array& durations) {
  std::vector<double> seconds = numbers_of<double, int64_t>(durations);
  double per_second = 1;
  const auto unit = static_cast<const arrow::DurationType&>(*durations.type()).unit();
  for (int finer = arrow::TimeUnit::SECOND; finer < unit; ++finer) per_second *= 1000;
  for (double& count : seconds) count /= per_second;
  return seconds;
}

ColumnValues values_of_booleans(const arrow::BooleanArray& booleans) {
  static const auto words = std::make_shared<const TextValues>(TextValues{{"false", "true", ""}});
  ColumnValues values{.texts = words, .codes = std::vector<int32_t>(booleans.length(), 2)};
  for (int64_t i = 0; i < booleans.length(); ++i) {
    if (booleans.IsValid(i)) values.codes[i] = booleans.Value(i) ? 1 : 0;
  }
  return values;
}

/// A double would round an integer past 2⁵³, so an array that has one is converted to text.
ColumnValues values_of_long_integers(const ArrayPointer& array) {
  std::vector<double> numbers = array->type_id() == arrow::Type::INT64
                                    ? numbers_of<double, int64_t>(*array)
                                    : numbers_of<double, uint64_t>(*array);
  if (std::ranges::none_of(numbers, [](double number) { return std::abs(number) >= 0x1p53; }))
    return {.doubles = std::move(numbers)};
  return {.texts = texts_of(array)};
}

ColumnValues scalar_values(const ArrayPointer& array) {
  const arrow::Type::type id = array->type_id();
  if (id == arrow::Type::NA) return {.doubles = std::vector<double>(array->length(), NAN)};
  if (id == arrow::Type::BOOL)
    return values_of_booleans(static_cast<const arrow::BooleanArray&>(*array));
  if (id == arrow::Type::DOUBLE) return {.doubles = numbers_of<double>(*array)};
  if (id == arrow::Type::FLOAT) return {.floats = numbers_of<float>(*array)};
  if (id == arrow::Type::HALF_FLOAT)
    return scalar_values(value_of(cast_to(*array, arrow::float32())));
  if (id == arrow::Type::DURATION) return {.doubles = seconds_of(*array)};
  if (arrow::is_temporal(id)) return {.texts = texts_of_times(array)};
  if (id == arrow::Type::INT64 || id == arrow::Type::UINT64) return values_of_long_integers(array);
  if (arrow::is_integer(id)) return scalar_values(value_of(cast_to(*array, arrow::float64())));
  return {.texts = texts_of(array)};
}

/// Returns the items of the lists. `ends` holds the offset at which each record ends. On entry the
/// offsets count lists, and an empty `ends` means one list per record. On return they count items.
template <typename Lists>
ArrayPointer flatten_as(const arrow::Array& array, std::vector<int64_t>& ends) {
  const auto& lists = static_cast<const Lists&>(array);
  if (ends.empty()) {
    ends.resize(lists.length());
    std::iota(ends.begin(), ends.end(), 1);
  }
  int64_t list = 0;
  int64_t items = 0;
  for (int64_t& end : ends) {
    for (; list < end; ++list) items += lists.IsValid(list) ? lists.value_length(list) : 0;
    end = items;
  }
  return value_of(lists.Flatten(memory_pool()));
}

ArrayPointer flatten(const arrow::Array& array, std::vector<int64_t>& ends) {
  switch (array.type_id()) {
    case arrow::Type::LARGE_LIST:
      return flatten_as<arrow::LargeListArray>(array, ends);
    case arrow::Type::FIXED_SIZE_LIST:
      return flatten_as<arrow::FixedSizeListArray>(array, ends);
    case arrow::Type::LIST_VIEW:
      return flatten_as<arrow::ListViewArray>(array, ends);
    case arrow::Type::LARGE_LIST_VIEW:
      return flatten_as<arrow::LargeListViewArray>(array, ends);
    default:
      return flatten_as<arrow::ListArray>(array, ends);
  }
}

/// Replaces dictionary indices (`codes`) by the texts that they stand for.
ColumnValues without_codes(ColumnValues values) {
  if (values.codes.empty()) return values;
  auto texts = std::make_shared<TextValues>(TextValues{.bytes = values.texts});
  texts->views.reserve(values.codes.size());
  for (const int32_t code : values.codes) texts->views.push_back(values.texts->views[code]);
  return {.texts = texts};
}

}  // namespace

std::vector<Leaf> leaves_of(const arrow::Schema& schema) {
  std::vector<Leaf> leaves;
  for (int i = 0; i < schema.num_fields(); ++i) {
    add_leaves(*schema.field(i)->type(),
               {.description = {.name = schema.field(i)->name()}, .field = i}, /*in_list=*/false,
               leaves);
  }
  return leaves;
}

int64_t records_per_slice(int64_t columns, int64_t record_bytes, int64_t slice_bytes) {
  // `slice_bytes` is a slice's default size. Each column of a slice has a fixed cost, so a slice of
  // many columns may be several times larger. Long values only mean fewer records per slice, since
  // buffers of many megabytes fragment the threads' heaps.
  constexpr int64_t efficient_column_bytes = 32 << 10;
  constexpr int64_t max_growth = 8;
  const int64_t bytes =
      std::clamp(columns * efficient_column_bytes, slice_bytes, max_growth * slice_bytes);
  return std::max<int64_t>(1, bytes / std::max<int64_t>(record_bytes, sizeof(double)));
}

void refuse_dictionary_index() { throw IoError("a value is not in its dictionary"); }

void refuse_column_length() {
  throw IoError("it has another number of values than its row group has rows");
}

ColumnValues LeafConverter::convert(std::shared_ptr<arrow::Array> array) {
  std::vector<int64_t> list_ends;
  bool holds_uuids = false;
  // `path_` holds the index of the child to take in each struct on the way to the leaf.
  for (auto step = path_.begin();;) {
    if (array->type_id() == arrow::Type::EXTENSION) {
      const auto& extension = static_cast<const arrow::ExtensionArray&>(*array);
      holds_uuids = extension.extension_type()->extension_name() == "arrow.uuid";
      array = ArrayPointer(extension.storage());
    } else if (array->type_id() == arrow::Type::STRUCT) {
      // Parquet's reader leaves out the fields that it was not asked for.
      const int child = array->num_fields() == 1 ? 0 : *step;
      ++step;
      array = value_of(
          static_cast<const arrow::StructArray&>(*array).GetFlattenedField(child, memory_pool()));
    } else if (is_any_list(array->type_id())) {
      array = flatten(*array, list_ends);
    } else {
      break;
    }
  }
  ColumnValues values;
  if (holds_uuids) {
    values.texts = texts_of_uuids(array);
  } else if (array->type_id() == arrow::Type::DICTIONARY) {
    values = coded_values(static_cast<const arrow::DictionaryArray&>(*array));
  } else {
    values = scalar_values(array);
  }
  if (list_ends.empty()) return values;
  values = without_codes(std::move(values));
  values.list_ends = std::move(list_ends);
  return values;
}

ColumnValues LeafConverter::coded_values(const arrow::DictionaryArray& array) {
  const TypePointer& type = array.dict_type()->value_type();
  if (!is_byte_string(type->id())) return scalar_values(value_of(cast_to(array, type)));
  ColumnValues values;
  {
    const std::scoped_lock lock(mutex_);
    if (dictionary_ != array.data()->dictionary) {
      const std::shared_ptr<TextValues> texts = texts_of(array.dictionary());
      texts->views.emplace_back();  // Nulls point at this last, empty text.
      dictionary_texts_ = texts;
      dictionary_ = array.data()->dictionary;
    }
    values.texts = dictionary_texts_;
  }
  const auto null_code = static_cast<int32_t>(values.texts->views.size() - 1);
  values.codes.resize(array.length(), null_code);
  for (int64_t i = 0; i < array.length(); ++i) {
    if (array.IsNull(i)) continue;
    const int64_t code = array.GetValueIndex(i);
    if (code < 0 || code >= null_code) refuse_dictionary_index();
    values.codes[i] = static_cast<int32_t>(code);
  }
  return values;
}

}  // namespace edl
