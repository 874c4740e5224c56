// Writes and reads the fitted features as the JSON that checkpoints store. A member that has its
// default value is left out, except for most enums. A `title` is a column's name as the file spells
// it, and a "tower" is one side of a two-tower retrieval model.
#include <algorithm>
#include <limits>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/base/json_text.h"
#include "core/base/text.h"
#include "core/features/bins.h"
#include "core/features/crosses.h"
#include "core/features/features.h"
#include "core/features/stored_labels.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

/// Version 2 adds parsing rules to columns, such as dates, which an older reader would ignore.
constexpr int features_format_version = 2;

[[noreturn]] void refuse_features(std::string_view cause) {
  throw UserError({.code = "invalid_checkpoint",
                   .message = fmt::format("the stored features cannot be used: {}", cause),
                   .hint = "use another checkpoint, or the version of edl that wrote this one"});
}

std::vector<std::string> enum_names(Task /*task*/) {
  return {"binary", "multiclass", "regression", "retrieval"};
}
std::vector<std::string> enum_names(Combiner /*combiner*/) {
  return {"sum", "mean", "sqrtn", "none"};
}
std::vector<std::string> enum_names(Tower /*tower*/) { return {"none", "query", "item"}; }
std::vector<std::string> enum_names(Column::Kind /*kind*/) {
  // A "watched" column has its statistics gathered, but its values are not stored.
  return {"watched", "text", "number", "category", "id", "indices", "image"};
}
std::vector<std::string> enum_names(Feature::Type /*type*/) {
  return {"numeric", "buckets", "categorical", "ids", "indices", "image", "datetime"};
}
std::vector<std::string> enum_names(Column::DateOrder /*order*/) {
  return {"unknown", "day_first", "month_first"};
}

/// Each overload calls `visit(JSON key, member pointer)` for every stored member of its type.
void visit_members(const Column& /*type*/, const auto& visit) {
  visit("name", &Column::name);
  visit("kind", &Column::kind);
  visit("width", &Column::width);
  visit("list", &Column::is_list);
  visit("separator", &Column::separator);
  visit("limit", &Column::index_limit);
  visit("strict", &Column::refuses_unfit_values);  // An unparsable value makes its record bad.
  visit("typed", &Column::reads_money_and_lists);
  visit("doubles", &Column::stores_doubles);
  visit("boolean", &Column::reads_boolean_words);
  visit("keeps_na", &Column::na_is_category);
  visit("words", &Column::splits_into_words);
  visit("time", &Column::is_timestamp);
  visit("format", &Column::date_format);
  visit("date_order", &Column::date_order);
  // Whether images are turned upright by their EXIF tag, and 16-bit images keep all their bits.
  visit("as_displayed", &Column::is_upright_at_full_depth);
  visit("padded", &Column::is_padded_sequence);
  visit("keeps_gaps", &Column::is_id_sequence);  // Missing items keep their positions, as id 0.
}

void visit_members(const MissingAndUnseenShares& /*type*/, const auto& visit) {
  visit("missing", &MissingAndUnseenShares::missing);
  visit("unseen", &MissingAndUnseenShares::unseen);
}

/// A number under `below` or over `above` is an outlier, and is replaced by that side's stand-in.
void visit_members(const OutlierBounds& /*type*/, const auto& visit) {
  visit("below", &OutlierBounds::below);
  visit("above", &OutlierBounds::above);
  visit("low_stand_in", &OutlierBounds::low_stand_in);
  visit("high_stand_in", &OutlierBounds::high_stand_in);
}

/// One bin of a number's piecewise-linear encoding.
void visit_members(const Bin& /*type*/, const auto& visit) {
  visit("place", &Bin::dense_index);
  visit("low", &Bin::low);
  visit("high", &Bin::high);
  visit("mean", &Bin::mean);
}

void visit_members(const Feature& /*type*/, const auto& visit) {
  visit("type", &Feature::type);
  visit("name", &Feature::name);
  visit("title", &Feature::title);
  visit("column", &Feature::column);
  visit("dense_width", &Feature::dense_width);
  visit("log", &Feature::takes_signed_log);
  visit("mean", &Feature::mean);
  visit("scale", &Feature::scale);
  visit("fill", &Feature::fill);  // Replaces a missing number, as `fill_text` does a category.
  visit("outliers", &Feature::outliers);
  visit("boundaries", &Feature::boundaries);
  visit("marks_missing", &Feature::marks_missing);
  visit("constant", &Feature::constant);  // Whether training saw only one value.
  visit("boolean_words", &Feature::spells_booleans_in_words);
  // Which hours, weekdays, months and days of the month a date's one-hot encoding covers.
  visit("calendar", &Feature::one_hot_calendar_codes);
  visit("bins", &Feature::bins);
  visit("vocabulary", &Feature::vocabulary);
  visit("fill_text", &Feature::fill_text);
  visit("hash_buckets", &Feature::hash_buckets);
  visit("fields", &Feature::id_field_count);
  visit("first_index", &Feature::first_index);
  visit("index_scales", &Feature::index_scales);  // Divide the values of `index:value` pairs.
  visit("table", &Feature::table);
  // If false, each embedding layer has its own table for the feature.
  visit("table_spans_layers", &Feature::layers_share_table);
  visit("starts_at_zero", &Feature::starts_at_zero);  // Whether new embedding rows are zeros.
  visit("combiner", &Feature::combiner);
  visit("embedding_dim", &Feature::embedding_dim);
  visit("max_length", &Feature::max_length);
  visit("sequence_key", &Feature::sequence_job_key);  // The job key that made it a sequence.
  visit("cross", &Feature::crossed_inputs);
  visit("model_input", &Feature::onnx_input_name);
  visit("tower", &Feature::tower);
  visit("unread", &Feature::is_unused_by_output);
  visit("training_shares", &Feature::missing_and_unseen_shares);
}

void visit_members(const LabelFeature& /*type*/, const auto& visit) {
  visit("name", &LabelFeature::name);
  visit("title", &LabelFeature::title);
  visit("column", &LabelFeature::column);
  visit("task", &LabelFeature::task);
  visit("classes", &LabelFeature::classes);
  visit("class_weights", &LabelFeature::class_weights);
  visit("mean", &LabelFeature::mean);
  visit("scale", &LabelFeature::scale);
  visit("outliers", &LabelFeature::outliers);
}

void visit_members(const ImageInput& /*type*/, const auto& visit) {
  visit("shape", &ImageInput::shape);
  visit("resize", &ImageInput::resize);
  visit("mean", &ImageInput::mean);
  visit("std", &ImageInput::std);
  visit("from_numbers", &ImageInput::from_numeric_columns);
}

void visit_members(const Features::Spec& /*type*/, const auto& visit) {
  visit("inputs", &Features::Spec::inputs);
  visit("crosses", &Features::Spec::crosses);
  visit("image", &Features::Spec::image);
  visit("weight", &Features::Spec::weight_column);
  visit("key", &Features::Spec::record_id_columns);
  visit("ignored", &Features::Spec::ignored);  // The names of the unused columns.
  visit("header", &Features::Spec::header);
  visit("decimal", &Features::Spec::decimal_mark);
}

template <typename T>
Json stored_form(const T& value) {
  if constexpr (JsonScalar<T>) {
    return value;
  } else if constexpr (std::is_enum_v<T>) {
    return enum_names(value)[static_cast<size_t>(value)];
  } else if constexpr (JsonOptional<T>) {
    return value ? stored_form(*value) : Json();
  } else if constexpr (JsonList<T>) {
    Json items = Json::array();
    for (const auto& item : value) items.push_back(stored_form(item));
    return items;
  } else {
    static const T defaults;
    Json members = Json::object();
    visit_members(value, [&](const char* name, auto member) {
      Json stored = stored_form(value.*member);
      using Member = std::remove_cvref_t<decltype(value.*member)>;
      constexpr bool is_always_stored = std::is_enum_v<Member> &&
                                        !std::is_same_v<Member, Column::DateOrder> &&
                                        !std::is_same_v<Member, Tower>;
      if (is_always_stored || stored != stored_form(defaults.*member))
        members[name] = std::move(stored);
    });
    return members;
  }
}

template <typename T>
void read_stored_form(const Json& stored, T& value) {
  if constexpr (std::is_floating_point_v<T>) {
    value = stored.is_null() ? std::numeric_limits<T>::quiet_NaN() : stored.get<T>();
  } else if constexpr (JsonScalar<T>) {
    if (stored.is_number_float()) refuse_features("a count has a fraction");
    stored.get_to(value);
  } else if constexpr (std::is_enum_v<T>) {
    const std::vector<std::string> names = enum_names(value);
    const auto found = std::ranges::find(names, stored.get<std::string>());
    if (found == names.end())
      refuse_features(backticked(stored.get<std::string>()) + " is unknown");
    value = static_cast<T>(found - names.begin());
  } else if constexpr (JsonOptional<T>) {
    read_stored_form(stored, value.emplace());
  } else if constexpr (JsonList<T>) {
    for (const Json& item : stored) read_stored_form(item, value.emplace_back());
  } else {
    visit_members(value, [&](const char* name, auto member) {
      if (stored.contains(name)) read_stored_form(stored.at(name), value.*member);
    });
  }
}

/// Whether a feature's column, and its width in the model's dense input, fit the feature's type.
bool has_matching_column(const Feature& feature) {
  const Column& column = feature.column;
  const auto dense_width_is_0_or = [&](int64_t width) {
    return feature.dense_width == 0 || feature.dense_width == width;
  };
  const int64_t missing_flag_width = feature.marks_missing ? 1 : 0;
  switch (feature.type) {
    case Feature::Type::numeric:
    case Feature::Type::datetime:
      return column.kind == Column::Kind::number && column.width > 0 &&
             feature.dense_width ==
                 column.width + std::ssize(feature.one_hot_calendar_codes) + missing_flag_width;
    case Feature::Type::buckets:
      return column.kind == Column::Kind::number && column.width == 1 &&
             dense_width_is_0_or(std::ssize(feature.boundaries) + 1 + missing_flag_width);
    case Feature::Type::categorical:
      return column.kind == Column::Kind::category &&
             dense_width_is_0_or(std::max<int64_t>(1, std::ssize(feature.vocabulary)));
    case Feature::Type::ids:
      return (column.kind == Column::Kind::id || column.kind == Column::Kind::category) &&
             dense_width_is_0_or(feature.hash_buckets);
    case Feature::Type::indices:  // Integers that are used as written, and not hashed.
      return column.kind == Column::Kind::indices &&
             dense_width_is_0_or(std::ssize(feature.index_scales));
    case Feature::Type::image:
      break;
  }
  return column.kind == Column::Kind::image && feature.dense_width == 0;
}

bool is_valid_feature(const Feature& feature) {
  const auto within = [](int64_t number, int64_t least, int64_t most) {
    return number >= least && number <= most;
  };
  const bool is_datetime = feature.type == Feature::Type::datetime;
  if (is_datetime != feature.column.is_timestamp ||
      (is_datetime ? !feature.column.stores_doubles || feature.column.width != 1
                   : !feature.one_hot_calendar_codes.empty()) ||
      (feature.column.splits_into_words && !feature.column.is_list)) {
    return false;
  }
  // Without a combiner, a list stays a sequence of at most `max_length` items.
  if (feature.combiner == Combiner::none
          ? !within(feature.max_length, 1, max_numeric_width) || !feature.column.is_list ||
                feature.dense_width > 0 || feature.column.kind == Column::Kind::number
          : feature.max_length != 0) {
    return false;
  }
  return has_matching_column(feature) && has_valid_bins(feature) &&
         within(feature.dense_width, 0, max_numeric_width) &&
         within(feature.column.width, 0, max_numeric_width) && feature.hash_buckets >= 0 &&
         within(feature.id_field_count, 1,
                feature.type == Feature::Type::indices ? max_columns : 1) &&
         within(feature.embedding_dim, 0, max_embedding_dim);
}

bool is_valid_cross(const Feature& cross, const std::vector<Feature>& inputs) {
  return is_valid_feature(cross) && cross.dense_width == 0 && cross.max_length == 0 &&
         cross.id_field_count == 1 && !cross.crossed_inputs.empty() &&
         std::ranges::all_of(cross.crossed_inputs, [&](const std::string& name) {
           const auto input = std::ranges::find(inputs, name, &Feature::name);
           return input != inputs.end() && can_be_crossed(*input);
         });
}

bool is_valid_image(const ImageInput& image, int64_t numeric_width, int64_t image_columns) {
  if (image.shape.empty()) return image_columns == 0 && !image.from_numeric_columns;
  const auto is_side = [](int64_t side) { return side >= 1 && side <= max_model_image_side; };
  if (image.shape.size() != 3 || !std::ranges::all_of(image.shape, is_side)) return false;
  const int64_t channels = image.shape[2];
  return (channels == 1 || channels == 3) && image.mean.size() == image.std.size() &&
         (image.mean.empty() || std::ssize(image.mean) == channels) &&
         image_columns == (image.from_numeric_columns ? 0 : 1) &&
         (!image.from_numeric_columns || numeric_width == element_count(image.shape));
}

bool is_valid_label(const LabelFeature& label) {
  if (label.column.width != 1) return false;
  const size_t weights = label.class_weights.size();
  if (label.is_multilabel()) {
    return label.column.kind == Column::Kind::category && label.task == Task::binary &&
           !label.classes.empty() && (weights == 0 || weights == 2 * label.classes.size());
  }
  if (label.task == Task::retrieval) return false;
  if (weights > 0 && (weights != label.classes.size() || label.task == Task::regression))
    return false;
  if (label.task == Task::regression) return label.column.kind == Column::Kind::number;
  return label.column.kind == Column::Kind::category &&
         (label.task == Task::binary ? label.classes.size() == 2 : label.classes.size() >= 2);
}

/// Refuses damaged features. The code that loads minibatches trusts their sizes, and checks no
/// bounds.
void check_valid(const Features::Spec& spec) {
  int64_t width = 0;
  int64_t fields = 0;
  int64_t images = 0;
  for (const Feature& feature : spec.inputs) {
    if (!is_valid_feature(feature)) refuse_features(backticked(feature.title) + " is damaged");
    if (spec.labels.empty() != (feature.tower != Tower::none))
      refuse_features("they need either a label or towers");
    width += feature.dense_width;
    fields += feature.id_field_count;
    images += feature.type == Feature::Type::image ? 1 : 0;
  }
  for (const Feature& cross : spec.crosses) {
    if (!is_valid_cross(cross, spec.inputs))
      refuse_features(backticked(cross.title) + " is damaged");
  }
  if (width > max_numeric_width || fields > 2 * max_columns) refuse_features("they are too wide");
  if (!is_valid_image(spec.image, width, images)) refuse_features("the image is damaged");
  const bool lacks_a_name =
      spec.labels.size() > 1 && std::ranges::count(spec.labels, "", &LabelFeature::name) > 0;
  if (!std::ranges::all_of(spec.labels, is_valid_label) || lacks_a_name ||
      target_count(spec) > max_tasks) {
    refuse_features("the label is damaged");
  }
}

}  // namespace

std::string Features::to_json() const {
  const std::vector<LabelFeature>& labels = spec_.labels;
  const bool has_one_label = labels.size() == 1 && !schema_.has_named_targets();
  // Since version 2, every label inferred from data files has `reads_money_and_lists`. So a sole
  // label without it is taken to mark features with no parsing rules, which stay at version 1.
  Json stored = {
      {"version",
       has_one_label && !labels[0].column.reads_money_and_lists ? 1 : features_format_version},
      {"id_hash", id_hash_name}};
  stored[has_one_label ? "label" : "labels"] =
      has_one_label ? stored_form(labels[0]) : stored_form(labels);
  stored.update(stored_form(spec_));
  return stored.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

Features Features::from_json(std::string_view text) {
  Spec spec;
  try {
    if (nests_too_deeply(text)) refuse_features("they are nested too deeply");
    const Json stored = Json::parse(text);
    if (const auto version = stored.at("version").get<double>();
        version != 1 && version != features_format_version) {
      refuse_features("their format is of another version");
    }
    if (stored.at("id_hash").get<std::string>() != id_hash_name) {
      refuse_features("their ids were made by another hash");
    }
    if (stored.contains("labels")) {
      read_stored_form(stored.at("labels"), spec.labels);
    } else {
      read_stored_form(stored.at("label"), spec.labels.emplace_back());
    }
    read_stored_form(stored, spec);
  } catch (const Json::exception& error) {
    refuse_features(printable(error.what(), 200));
  }
  check_valid(spec);
  return Features(std::move(spec));
}

}  // namespace edl
