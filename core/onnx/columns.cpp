#include "core/onnx/columns.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "core/base/hash.h"
#include "core/store/record.h"

namespace edl {
namespace {

constexpr int64_t absent_id = -1;

/// ONNX cannot edit text, so the spellings that edl reads as one category are all listed: a whole
/// number's, and those after the space that files with `, ` between their fields leave.
void add_spellings(const std::string& word, int64_t value, std::map<std::string, int64_t>& known) {
  std::string scratch;
  const std::string plain(plain_category(word, scratch));
  for (const std::string& spelling : {word, plain, plain + ".0", "+" + plain}) {
    if (category_id(spelling) != category_id(word)) continue;
    known.try_emplace(spelling, value);
    known.try_emplace(" " + spelling, value);
  }
}

class ColumnWriter {
 public:
  ColumnWriter(OnnxWriter& onnx, const MissingValues& missing) : onnx_(onnx), missing_(missing) {}

  /// [batch, dense_width]
  std::string dense(const Feature& feature) {
    if (feature.type == Feature::Type::numeric) {
      const std::string x = replace(numbers(feature), feature.outliers);
      const std::string centred = onnx_.apply("Sub", {x, onnx_.real(feature.mean)});
      return onnx_.apply("Mul", {centred, onnx_.real(1 / feature.scale)});
    }
    OnnxIds places = ids(feature);
    if (feature.type != Feature::Type::indices) {
      places.weights = combining_factors(onnx_, places.weights, feature.combiner);
      return spread(places, feature.dense_width);
    }
    places.ids = onnx_.apply("Sub", {places.ids, onnx_.integer(feature.first_index)});
    const std::string scaled = onnx_.apply(
        "Div",
        {spread(places, feature.dense_width),
         onnx_.floats(feature.title + "/scales", {feature.dense_width}, feature.index_scales)});
    return replace(scaled, feature.outliers);
  }

  void add_fields(const Feature& feature, std::vector<OnnxIds>& fields) {
    OnnxIds all = ids(feature);
    if (feature.fields == 1) {
      fields.push_back(all);
      return;
    }
    const std::string pads = onnx_.integers({0, 0, 0, feature.fields});  // For short records.
    all = {onnx_.apply("Pad", {all.ids, pads}), onnx_.apply("Pad", {all.weights, pads})};
    for (int64_t first = 0; first < feature.fields; ++first) {
      const int64_t end = first + 1 < feature.fields ? first + 1 : INT64_MAX;
      fields.push_back(
          {onnx_.slice(all.ids, 1, first, end), onnx_.slice(all.weights, 1, first, end)});
    }
  }

 private:
  /// [batch, length]. Features that read a column in the same way share its input.
  std::string column(const std::string& name, OnnxType type, int64_t length) {
    std::string& value = columns_[{name, type, length}];
    if (!value.empty()) return value;
    if (length != 1) return value = onnx_.input(name, type, {length});
    return value = onnx_.unsqueeze(onnx_.input(name, type, {}), 1);
  }

  std::string column_of(const Feature& feature, OnnxType type) {
    return column(name_of(feature), type, feature.column.list ? OnnxWriter::free_length : 1);
  }

  static const std::string& name_of(const Feature& feature) {
    return feature.title.empty() ? feature.column.name : feature.title;
  }

  std::string numbers(const Feature& feature) {
    const std::string raw = column(name_of(feature), OnnxType::float32, feature.column.width);
    std::string x = raw;
    if (feature.log && feature.type == Feature::Type::numeric) {
      const std::string size = onnx_.apply("Add", {onnx_.apply("Abs", {x}), onnx_.real(1)});
      x = onnx_.apply("Mul", {onnx_.apply("Sign", {x}), onnx_.apply("Log", {size})});
    }
    return onnx_.apply("Where", {onnx_.apply("IsNaN", {raw}), onnx_.real(feature.fill), x});
  }

  std::string replace(std::string x, const Outliers& outliers) {
    for (const auto& [beyond, bound, stand_in] :
         {std::tuple("Less", outliers.below, outliers.low_stand_in),
          std::tuple("Greater", outliers.above, outliers.high_stand_in)}) {
      if (!std::isfinite(bound)) continue;
      x = onnx_.apply("Where",
                      {onnx_.apply(beyond, {x, onnx_.real(bound)}), onnx_.real(stand_in), x});
    }
    return x;
  }

  /// The ids of a one-hot feature are its places in the dense input.
  OnnxIds ids(const Feature& feature) {
    if (feature.type == Feature::Type::ids) return hashes(feature);
    if (feature.type == Feature::Type::indices) return indices(feature);
    const std::string found =
        feature.type == Feature::Type::buckets ? buckets(feature) : categories(feature);
    return {found, ones_unless(onnx_, found, absent_id)};
  }

  std::string buckets(const Feature& feature) {
    const std::string boundaries =
        onnx_.floats(feature.title + "/boundaries", {std::ssize(feature.boundaries)},
                     std::vector<float>(feature.boundaries.begin(), feature.boundaries.end()));
    const std::string passed = onnx_.apply("GreaterOrEqual", {numbers(feature), boundaries});
    return onnx_.sum(onnx_.cast(passed, OnnxType::int64), 1, true);
  }

  std::string categories(const Feature& feature) {
    std::map<std::string, int64_t> known;
    int64_t when_missing = absent_id;
    for (int64_t place = 0; const std::string& word : feature.vocabulary) {
      const uint64_t id = category_id(word);
      const int64_t value = feature.dense_width > 0 ? place++ : static_cast<int64_t>(id);
      add_spellings(word, value, known);
      if (fills(feature) && id == category_id(feature.fill_text)) when_missing = value;
    }
    for (const std::string& spelling : missing_.spellings()) {
      known[spelling] = known[" " + spelling] = when_missing;
    }
    std::vector<std::string> keys;
    std::vector<int64_t> values;
    for (const auto& [key, value] : known) {
      keys.push_back(key);
      values.push_back(value);
    }
    return onnx_.apply(
        "LabelEncoder", {column_of(feature, OnnxType::text)},
        {{"keys_strings", keys}, {"values_int64s", values}, {"default_int64", absent_id}});
  }

  /// What is missing from a list is left out.
  static bool fills(const Feature& feature) {
    return !feature.fill_text.empty() && !feature.column.list;
  }

  OnnxIds hashes(const Feature& feature) {
    std::string x = column_of(feature, OnnxType::int64);
    if (fills(feature)) {
      const uint64_t fill = feature.column.kind == Column::Kind::id
                                ? hash_text(feature.fill_text)
                                : category_id(feature.fill_text);
      x = onnx_.apply("Where", {onnx_.apply("Equal", {x, onnx_.integer(no_id)}),
                                onnx_.integer(static_cast<int64_t>(fill)), x});
    }
    const std::string weights = ones_unless(onnx_, x, no_id);
    if (feature.hash_buckets == 0) return {x, weights};
    const std::string count = onnx_.cast(onnx_.integer(feature.hash_buckets), OnnxType::uint64);
    const std::string bucket = onnx_.apply("Mod", {onnx_.cast(x, OnnxType::uint64), count});
    return {onnx_.cast(bucket, OnnxType::int64), weights};
  }

  OnnxIds indices(const Feature& feature) {
    const bool has_values = feature.column.name == "features";  // libsvm's only column.
    const int64_t length = feature.column.width == 1 && !has_values ? 1 : OnnxWriter::free_length;
    const std::string x = column(name_of(feature), OnnxType::int64, length);
    const std::string present = ones_unless(onnx_, x, absent_id);
    if (!has_values) return {x, present};
    return {x, onnx_.apply("Mul", {present, column("values", OnnxType::float32, length)})};
  }

  /// [batch, width], with each weight added at its id. Ids outside the width are left out.
  std::string spread(const OnnxIds& places, int64_t width) {
    const std::string last = onnx_.integer(width);
    const std::string outside =
        onnx_.apply("Or", {onnx_.apply("Less", {places.ids, onnx_.integer(0)}),
                           onnx_.apply("Greater", {places.ids, last})});
    const std::string batch = onnx_.apply("Shape", {places.ids}, {{"end", int64_t{1}}});
    const std::string zeros = onnx_.apply(
        "ConstantOfShape", {onnx_.concatenate({batch, onnx_.integers({width + 1})}, 0)});
    const std::string wide =
        onnx_.apply("ScatterElements",
                    {zeros, onnx_.apply("Where", {outside, last, places.ids}), places.weights},
                    {{"axis", int64_t{1}}, {"reduction", "add"}});
    return onnx_.slice(wide, 1, 0, width);
  }

  OnnxWriter& onnx_;
  const MissingValues& missing_;
  std::map<std::tuple<std::string, OnnxType, int64_t>, std::string> columns_;
};

std::string write_image(OnnxWriter& onnx, const ImageInput& image) {
  const int64_t channels = image.shape[2];
  onnx.enter("image");
  std::string x =
      onnx.input("image", OnnxType::float32, {channels, image.shape[0], image.shape[1]});
  if (image.mean.empty()) return x;
  x = onnx.apply("Sub", {x, onnx.floats("image/mean", {channels, 1, 1}, image.mean)});
  return onnx.apply("Div", {x, onnx.floats("image/std", {channels, 1, 1}, image.std)});
}

}  // namespace

OnnxInputs write_columns(OnnxWriter& onnx, const Features& features, const MissingValues& missing) {
  const Features::Parts& parts = features.parts();
  OnnxInputs inputs;
  if (!parts.image.shape.empty()) inputs.dense.push_back(write_image(onnx, parts.image));

  ColumnWriter columns(onnx, missing);
  std::vector<std::string> numeric;
  for (const Feature& feature : parts.inputs) {
    const bool is_pixel = parts.image.from_numbers && feature.dense_width > 0;
    if (feature.type == Feature::Type::image || is_pixel) continue;
    onnx.enter(feature.title);
    if (feature.dense_width > 0) {
      numeric.push_back(columns.dense(feature));
    } else {
      columns.add_fields(feature, inputs.ids);
    }
  }
  onnx.enter("numeric");
  if (!numeric.empty()) inputs.dense.push_back(onnx.concatenate(numeric, 1));
  return inputs;
}

std::string combining_factors(OnnxWriter& onnx, const std::string& weights, Combiner combiner) {
  if (combiner == Combiner::sum) return weights;
  const std::string total =
      combiner == Combiner::mean
          ? onnx.sum(weights, 1, true)
          : onnx.apply("Sqrt", {onnx.sum(onnx.apply("Mul", {weights, weights}), 1, true)});
  const std::string zero = onnx.real(0);
  const std::string scale = onnx.apply(
      "Where", {onnx.apply("Equal", {total, zero}), zero, onnx.apply("Reciprocal", {total})});
  return onnx.apply("Mul", {weights, scale});
}

std::string ones_unless(OnnxWriter& onnx, const std::string& x, int64_t value) {
  const std::string same = onnx.apply("Equal", {x, onnx.integer(value)});
  return onnx.cast(onnx.apply("Not", {same}), OnnxType::float32);
}

}  // namespace edl
