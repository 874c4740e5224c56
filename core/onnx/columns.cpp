// Writes a model's fitted feature preprocessing as ONNX nodes, from raw columns to the dense input
// and the id fields that the layers read. The strings passed around are names of ONNX values.
// An id field is a list of ids per record, with weights, to look up in an embedding table.
//
// A feature with a `dense_width` above 0 goes into the dense input, and any other into id fields.
// Its `title` is its column's name as the file spells it. It is `constant` if training saw only one
// value, and every value is then read as that one. It has an `onnx_input_name` only if it feeds a
// model that was imported from ONNX. `no_id` is the hash of a missing value.
#include "core/onnx/columns.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "core/features/calendar.h"
#include "core/features/column_values.h"
#include "core/onnx/id_lists.h"
#include "core/schema/minibatch.h"
#include "core/store/record.h"

namespace edl {
namespace {

constexpr int64_t absent_id = -1;

/// The integer that each spelling of a value maps to.
using KnownTexts = std::map<std::string, int64_t>;

/// ONNX cannot normalise letter case or accents, so every common spelling of a value is listed.
void add_boolean_spellings(bool truth, int64_t value, KnownTexts& known) {
  for (const std::string_view spelling : truth ? true_spellings : false_spellings) {
    std::string text(spelling);
    known.try_emplace(text, value);
    for (char& letter : text) {  // Capitalises letter by letter, from `True` to `TRUE`.
      if (letter >= 'a') letter += 'A' - 'a';
      known.try_emplace(text, value);
    }
  }
}

void add_spellings(const Column& column, const std::string& word, int64_t value,
                   KnownTexts& known) {
  known.try_emplace(word, value);
  if (column.splits_into_words) return;
  if (const std::optional<bool> truth = parse_boolean(word); truth && column.reads_boolean_words)
    add_boolean_spellings(*truth, value, known);
  // `decomposed` gives the Unicode normal form NFD.
  for (const std::string& spelling : {word + ".0", word + ".00", "+" + word, decomposed(word)}) {
    if (category_id(spelling) == category_id(word)) known.try_emplace(spelling, value);
  }
}

OnnxType number_type(const Feature& feature) {
  if (feature.column.is_timestamp) return OnnxType::float64;
  if (!feature.column.stores_doubles || feature.constant || feature.spells_booleans_in_words)
    return OnnxType::float32;
  // From 2^24 on, float32 cannot hold every integer.
  const auto is_large = [](double boundary) { return std::abs(boundary) >= 0x1p24; };
  return std::ranges::any_of(feature.boundaries, is_large)
             ? OnnxType::float64
             : type_for_spread(feature.mean, feature.scale);
}

/// Turns [batch, 1] Unix times, none of them NaN, into [batch, 4] codes for the hour, weekday,
/// month and day. The four ranges of codes begin at the offsets in `calendar_starts`.
std::string write_calendar_codes(OnnxWriter& onnx, const std::string& seconds) {
  const auto with = [&](const char* op, const std::string& x, int64_t number) {
    return onnx.apply(op, {x, onnx.integer(number)});
  };
  const auto add = [&](const std::string& x, const std::string& y) {
    return onnx.apply("Add", {x, y});
  };
  const auto sub = [&](const std::string& x, const std::string& y) {
    return onnx.apply("Sub", {x, y});
  };
  const std::string hours = onnx.cast(
      onnx.apply("Floor", {onnx.apply("Div", {seconds, onnx.real(3600, OnnxType::float64)})}),
      OnnxType::int64);
  const std::string hour = with("Mod", hours, 24);
  const std::string days = with("Div", sub(hours, hour), 24);
  // The calendar repeats every 146,097 days. Years start on 1 March here, so a leap day comes last.
  // 1 January 1970, a Thursday, is day 719,468 from 1 March of the year 0.
  const std::string of_era = with("Mod", with("Add", days, 719'468), 146'097);
  const std::string leap_days = add(sub(with("Div", of_era, 1460), with("Div", of_era, 36'524)),
                                    with("Div", of_era, 146'096));
  const std::string year = with("Div", sub(of_era, leap_days), 365);
  const std::string of_year =
      sub(of_era, sub(add(with("Mul", year, 365), with("Div", year, 4)), with("Div", year, 100)));
  const std::string month = with("Div", with("Add", with("Mul", of_year, 5), 2), 153);
  const std::string day = sub(of_year, with("Div", with("Add", with("Mul", month, 153), 2), 5));
  return add(onnx.concatenate({hour, with("Mod", with("Add", days, 4), 7),
                               with("Mod", with("Add", month, 2), 12), day},
                              1),
             onnx.integers({calendar_starts.begin(), calendar_starts.end() - 1}));
}

class ColumnWriter {
 public:
  ColumnWriter(OnnxWriter& onnx, const MissingValues& missing) : onnx_(onnx), missing_(missing) {}

  /// Returns the feature's floats in the dense input, as [batch, dense_width].
  std::string dense(const Feature& feature) {
    if (feature.type == Feature::Type::numeric || feature.type == Feature::Type::datetime)
      return standardised(feature);
    OnnxIds entries = ids(feature);
    if (feature.type != Feature::Type::indices) {
      entries.weights = combining_factors(onnx_, entries.weights, feature.combiner);
      return scatter(entries, feature.dense_width);
    }
    entries.ids = onnx_.apply("Sub", {entries.ids, onnx_.integer(feature.first_index)});
    const std::string scaled = onnx_.apply(
        "Div",
        {scatter(entries, feature.dense_width),
         onnx_.floats(feature.title + "/scales", {feature.dense_width}, feature.index_scales)});
    return replace_outliers(scaled, feature.outliers, OnnxType::float32);
  }

  /// Appends the feature's id fields: one for all its ids, or one per position in its list.
  void add_fields(const Feature& feature, std::vector<OnnxIds>& fields) {
    OnnxIds all = feature.combiner == Combiner::none ? sequence(feature) : ids(feature);
    if (feature.id_field_count == 1) {
      fields.push_back(all);
      return;
    }
    // Pads short id lists.
    const std::string pads = onnx_.integers({0, 0, 0, feature.id_field_count});
    all = {onnx_.apply("Pad", {all.ids, pads}), onnx_.apply("Pad", {all.weights, pads})};
    for (int64_t first = 0; first < feature.id_field_count; ++first) {
      const int64_t end = first + 1 < feature.id_field_count ? first + 1 : INT64_MAX;
      fields.push_back(
          {onnx_.slice(all.ids, 1, first, end), onnx_.slice(all.weights, 1, first, end)});
    }
  }

  OnnxIds cross(const Feature& feature, const std::vector<Feature>& inputs) {
    std::vector<OnnxIds> sources;
    sources.reserve(feature.crossed_inputs.size());
    for (const std::string& name : feature.crossed_inputs) {
      Feature source = *std::ranges::find(inputs, name, &Feature::name);
      // A cross combines a one-hot feature's own ids, and not their one-hot positions.
      source.dense_width = 0;
      sources.push_back(ids(source));
    }
    const OnnxIds crossed = crossed_ids(onnx_, sources);
    return {hash_bucket_of(feature, crossed.ids), crossed.weights};
  }

 private:
  /// The last `max_length` ids of each record's list, padded in front if the list is shorter.
  OnnxIds sequence(const Feature& feature) {
    OnnxIds lists = ids(feature);
    std::string is_blank;
    if (feature.type == Feature::Type::ids) {
      const std::string hashes = column_of(feature, OnnxType::int64);
      is_blank = onnx_.apply("Equal", {hashes, onnx_.integer(no_id)});
      // `gap_id` is a missing item that keeps its place in the list.
      lists.weights = onnx_.apply(
          "Mul", {lists.weights, ones_unless_equal(onnx_, hashes, static_cast<int64_t>(gap_id))});
    } else {
      is_blank = look_up(column_of(feature, OnnxType::text), {{"", 1}}, 0);
    }
    return last_items(onnx_, lists, onnx_.cast(is_blank, OnnxType::float32), feature.max_length);
  }

  /// Returns a column's ONNX input as [batch, length]. Features that read the column with the same
  /// type and length share one input.
  std::string column(const std::string& name, OnnxType type, int64_t length) {
    std::string& value = columns_[{name, type, length}];
    if (!value.empty()) return value;
    if (length != 1) return value = onnx_.input(name, type, {length});
    return value = onnx_.unsqueeze(onnx_.input(name, type, {}), 1);
  }

  std::string column_of(const Feature& feature, OnnxType type) {
    return column(name_of(feature), type, feature.column.is_list ? OnnxWriter::free_length : 1);
  }

  /// The name of the feature's ONNX input. If the input does not take the column's raw value, a
  /// suffix says what it takes.
  static std::string name_of(const Feature& feature) {
    std::string name = feature.title.empty() ? feature.column.name : feature.title;
    if (feature.column.is_timestamp) return name + "_seconds";
    if (feature.column.splits_into_words) name += "_words";
    if (feature.type == Feature::Type::ids) name += "_hash";
    return number_type(feature) == OnnxType::float64 ? name + "_float64" : name;
  }

  /// Returns the column's numbers as [batch, width], with NaN where a number is missing.
  std::string raw_numbers(const Feature& feature) {
    if (!feature.spells_booleans_in_words)
      return column(name_of(feature), number_type(feature), feature.column.width);
    KnownTexts known;
    add_boolean_spellings(false, 0, known);
    add_boolean_spellings(true, 1, known);
    const std::string truth = look_up_trimmed(column_of(feature, OnnxType::text), known, absent_id);
    return onnx_.apply("Where", {onnx_.apply("Equal", {truth, onnx_.integer(absent_id)}),
                                 onnx_.real(NAN), onnx_.cast(truth, OnnxType::float32)});
  }

  /// `raw` after the signed log, if any, and with missing values and outliers replaced.
  std::string filled(const Feature& feature, const std::string& raw) {
    const OnnxType type = number_type(feature);
    std::string x = raw;
    if (feature.takes_signed_log && feature.type == Feature::Type::numeric) {
      const std::string magnitude_plus_1 =
          onnx_.apply("Add", {onnx_.apply("Abs", {x}), onnx_.real(1, type)});
      x = onnx_.apply("Mul", {onnx_.apply("Sign", {x}), onnx_.apply("Log", {magnitude_plus_1})});
    }
    x = onnx_.apply("Where", {onnx_.apply("IsNaN", {raw}), onnx_.real(feature.fill, type), x});
    return replace_outliers(x, feature.outliers, type);
  }

  std::string standardised(const Feature& feature) {
    const OnnxType type = number_type(feature);
    const std::string raw = raw_numbers(feature);
    const std::string centred =
        onnx_.apply("Sub", {filled(feature, raw), onnx_.real(feature.mean, type)});
    const std::string scaled = onnx_.apply("Mul", {centred, onnx_.real(1 / feature.scale, type)});
    std::vector<std::string> parts = {
        type == OnnxType::float32 ? scaled : onnx_.cast(scaled, OnnxType::float32)};
    if (!feature.one_hot_calendar_codes.empty()) parts.push_back(calendar(feature, raw));
    if (feature.marks_missing) {  // Appends a float that is 1 if any of the numbers is missing.
      const std::string nans = onnx_.cast(onnx_.apply("IsNaN", {raw}), OnnxType::float32);
      parts.push_back(onnx_.apply("Sign", {onnx_.sum(nans, 1, /*keep_axis=*/true)}));
    }
    return onnx_.concatenate(parts, 1);
  }

  std::string calendar(const Feature& feature, const std::string& seconds) {
    const std::string is_missing = onnx_.apply("IsNaN", {seconds});
    const std::string known =
        onnx_.apply("Where", {is_missing, onnx_.real(0, OnnxType::float64), seconds});
    const std::string codes = onnx_.apply(
        "Where", {is_missing, onnx_.integer(absent_id), write_calendar_codes(onnx_, known)});
    const std::string matches = onnx_.apply(
        "Equal", {onnx_.unsqueeze(codes, 2), onnx_.integers(feature.one_hot_calendar_codes)});
    return onnx_.sum(onnx_.cast(matches, OnnxType::float32), 1);
  }

  std::string replace_outliers(std::string x, const OutlierBounds& outliers, OnnxType type) {
    for (const auto& [beyond, bound, stand_in] :
         {std::tuple("Less", outliers.below, outliers.low_stand_in),
          std::tuple("Greater", outliers.above, outliers.high_stand_in)}) {
      if (!std::isfinite(bound)) continue;
      x = onnx_.apply("Where", {onnx_.apply(beyond, {x, onnx_.real(bound, type)}),
                                onnx_.real(stand_in, type), x});
    }
    return x;
  }

  /// The ids of a one-hot feature are the indices of its floats in the dense input.
  OnnxIds ids(const Feature& feature) {
    if (feature.type == Feature::Type::ids) return hashes(feature);
    if (feature.type == Feature::Type::indices) return indices(feature);
    const std::string found =
        feature.type == Feature::Type::buckets ? buckets(feature) : categories(feature);
    return {found, ones_unless_equal(onnx_, found, absent_id)};
  }

  std::string buckets(const Feature& feature) {
    const std::string raw = raw_numbers(feature);
    const std::string boundaries = onnx_.reals(feature.boundaries, number_type(feature));
    const std::string passed = onnx_.apply("GreaterOrEqual", {filled(feature, raw), boundaries});
    std::string bucket = onnx_.sum(onnx_.cast(passed, OnnxType::int64), 1, /*keep_axis=*/true);
    if (!feature.marks_missing) return bucket;
    return onnx_.apply("Where", {onnx_.apply("IsNaN", {raw}),
                                 onnx_.integer(std::ssize(feature.boundaries) + 1), bucket});
  }

  std::string categories(const Feature& feature) {
    const Column& parsing = feature.column;
    KnownTexts known;
    int64_t when_missing = absent_id;
    for (int64_t index = 0; const std::string& word : feature.vocabulary) {
      const uint64_t id = category_id(word);
      auto value = static_cast<int64_t>(id);
      if (feature.dense_width > 0) {
        value = index++;
      } else if (!feature.onnx_input_name.empty()) {
        value = ++index;  // An imported model's ids count from 1.
      }
      add_spellings(parsing, word, value, known);
      if (feature.constant || (fills(feature) && id == value_id(parsing, feature.fill_text)))
        when_missing = value;
    }
    const std::string texts = column_of(feature, OnnxType::text);
    if (feature.constant) return look_up(texts, known, when_missing);
    known[""] = when_missing;
    if (parsing.splits_into_words) return look_up(texts, known, absent_id);
    for (const std::string& spelling : missing_.spellings()) {
      if (!parsing.na_is_category || spelling != "NA") known[spelling] = when_missing;
    }
    return look_up_trimmed(texts, known, when_missing);
  }

  std::string look_up(const std::string& texts, const KnownTexts& known, int64_t otherwise) {
    std::vector<std::string> keys;
    std::vector<int64_t> values;
    for (const auto& [key, value] : known) {
      keys.push_back(key);
      values.push_back(value);
    }
    return onnx_.apply(
        "LabelEncoder", {texts},
        {{"keys_strings", keys}, {"values_int64s", values}, {"default_int64", otherwise}});
  }

  /// Like `look_up`, but ignores the spaces around each text. `StringSplit` with `maxsplit` 0 trims
  /// the spaces and adds an axis, which is empty when all the texts are blank.
  std::string look_up_trimmed(const std::string& texts, const KnownTexts& known,
                              int64_t when_blank) {
    const std::vector<std::string> split =
        onnx_.apply_many("StringSplit", {texts}, {{"maxsplit", int64_t{0}}}, 2);
    const std::string found =
        onnx_.concatenate({look_up(split[0], known, absent_id), onnx_.unsqueeze(split[1], 2)}, 2);
    const std::string first =
        onnx_.apply("Gather", {found, onnx_.integer(0)}, {{"axis", int64_t{2}}});
    return onnx_.apply("Where", {onnx_.apply("Equal", {split[1], onnx_.integer(0)}),
                                 onnx_.integer(when_blank), first});
  }

  /// Whether a missing value is replaced by `fill_text`. A list's missing items are left out.
  static bool fills(const Feature& feature) {
    return !feature.fill_text.empty() && !feature.column.is_list;
  }

  OnnxIds hashes(const Feature& feature) {
    std::string x = column_of(feature, OnnxType::int64);
    if (fills(feature)) {
      const uint64_t fill = value_id(feature.column, feature.fill_text);
      x = onnx_.apply("Where", {onnx_.apply("Equal", {x, onnx_.integer(no_id)}),
                                onnx_.integer(static_cast<int64_t>(fill)), x});
    }
    return {hash_bucket_of(feature, x), ones_unless_equal(onnx_, x, no_id)};
  }

  /// The hashes `x` modulo the feature's `hash_buckets`, if it has them.
  std::string hash_bucket_of(const Feature& feature, const std::string& x) {
    if (feature.hash_buckets == 0) return x;
    const std::string count = onnx_.cast(onnx_.integer(feature.hash_buckets), OnnxType::uint64);
    const std::string bucket = onnx_.apply("Mod", {onnx_.cast(x, OnnxType::uint64), count});
    return onnx_.cast(bucket, OnnxType::int64);
  }

  OnnxIds indices(const Feature& feature) {
    // The column `features` holds libsvm's INDEX:VALUE pairs. Indices that feed a model imported
    // from ONNX come without values.
    const bool has_values = feature.column.name == "features" && feature.onnx_input_name.empty();
    const int64_t length = feature.column.width == 1 && !has_values ? 1 : OnnxWriter::free_length;
    const std::string x = column(name_of(feature), OnnxType::int64, length);
    const std::string present = ones_unless_equal(onnx_, x, absent_id);
    if (!has_values) return {x, present};
    return {x, onnx_.apply("Mul", {present, column("values", OnnxType::float32, length)})};
  }

  /// Scatters ids into a dense [batch, width], adding each id's weight at the position that the id
  /// names. Ids outside the width are left out.
  std::string scatter(const OnnxIds& entries, int64_t width) {
    const std::string last = onnx_.integer(width);
    const std::string outside =
        onnx_.apply("Or", {onnx_.apply("Less", {entries.ids, onnx_.integer(0)}),
                           onnx_.apply("Greater", {entries.ids, last})});
    const std::string batch = onnx_.apply("Shape", {entries.ids}, {{"end", int64_t{1}}});
    const std::string zeros = onnx_.apply(
        "ConstantOfShape", {onnx_.concatenate({batch, onnx_.integers({width + 1})}, 0)});
    const std::string wide =
        onnx_.apply("ScatterElements",
                    {zeros, onnx_.apply("Where", {outside, last, entries.ids}), entries.weights},
                    {{"axis", int64_t{1}}, {"reduction", "add"}});
    return onnx_.slice(wide, 1, 0, width);
  }

  OnnxWriter& onnx_;
  const MissingValues& missing_;
  std::map<std::tuple<std::string, OnnxType, int64_t>, std::string> columns_;
};

std::string write_image(OnnxWriter& onnx, const ImageInput& image) {
  const int64_t channels = image.shape[2];
  onnx.set_name_prefix("image");
  std::string x =
      onnx.input("image", OnnxType::float32, {channels, image.shape[0], image.shape[1]});
  if (image.mean.empty()) return x;
  x = onnx.apply("Sub", {x, onnx.floats("image/mean", {channels, 1, 1}, image.mean)});
  return onnx.apply("Div", {x, onnx.floats("image/std", {channels, 1, 1}, image.std)});
}

}  // namespace

OnnxInputs write_columns(OnnxWriter& onnx, const Features& features, const MissingValues& missing) {
  const Features::Spec& spec = features.spec();
  OnnxInputs inputs;
  if (!spec.image.shape.empty()) inputs.dense.push_back(write_image(onnx, spec.image));

  ColumnWriter columns(onnx, missing);
  std::vector<std::string> numeric;
  // The widths of the unused dense features, by their index in `numeric`. Zeros stand in for them.
  std::map<size_t, int64_t> unread_widths;
  for (const Feature& feature : spec.inputs) {
    const bool is_pixel = spec.image.from_numeric_columns && feature.dense_width > 0;
    if (feature.type == Feature::Type::image || is_pixel) continue;
    onnx.set_name_prefix(feature.title);
    if (feature.dense_width > 0) {
      if (feature.is_unused_by_output) unread_widths[numeric.size()] = feature.dense_width;
      numeric.push_back(feature.is_unused_by_output ? "" : columns.dense(feature));
    } else if (feature.is_unused_by_output) {
      inputs.ids.resize(inputs.ids.size() + feature.id_field_count);
    } else {
      columns.add_fields(feature, inputs.ids);
    }
  }
  for (const Feature& cross : spec.crosses) {
    onnx.set_name_prefix(cross.title);
    inputs.ids.push_back(cross.is_unused_by_output ? OnnxIds() : columns.cross(cross, spec.inputs));
  }
  onnx.set_name_prefix("numeric");
  for (const auto& [index, width] : unread_widths) {
    const std::string shape = onnx.concatenate({onnx.batch_size(), onnx.integers({width})}, 0);
    numeric[index] = onnx.apply("Expand", {onnx.real(0), shape});
  }
  if (!numeric.empty()) inputs.dense.push_back(onnx.concatenate(numeric, 1));
  return inputs;
}

// The float type in which numbers with this mean and deviation can be standardised.
OnnxType type_for_spread(double mean, double deviation) {
  constexpr double max_float32_ratio = 1000;  // Keeps rounding errors under 1e-4 * `deviation`.
  return std::abs(mean) > max_float32_ratio * deviation ? OnnxType::float64 : OnnxType::float32;
}

// What each id's vector is multiplied by before a record's vectors are added, as [batch, n].
std::string combining_factors(OnnxWriter& onnx, const std::string& weights, Combiner combiner) {
  if (combiner == Combiner::sum || combiner == Combiner::none) return weights;
  const std::string total =
      combiner == Combiner::mean
          ? onnx.sum(weights, 1, /*keep_axis=*/true)
          : onnx.apply("Sqrt",
                       {onnx.sum(onnx.apply("Mul", {weights, weights}), 1, /*keep_axis=*/true)});
  const std::string zero = onnx.real(0);
  const std::string scale = onnx.apply(
      "Where", {onnx.apply("Equal", {total, zero}), zero, onnx.apply("Reciprocal", {total})});
  return onnx.apply("Mul", {weights, scale});
}

std::string ones_unless_equal(OnnxWriter& onnx, const std::string& x, int64_t value) {
  const std::string same = onnx.apply("Equal", {x, onnx.integer(value)});
  return onnx.cast(onnx.apply("Not", {same}), OnnxType::float32);
}

}  // namespace edl
