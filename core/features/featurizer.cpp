// Turns records from the binary data cache into a minibatch, a column at a time. Each feature
// becomes either floats in the dense input or ids in an id field, an input whose ids are looked up
// in an embedding table.
// A "place" is an index: of a float among a feature's dense floats, or of a category or class.
// A category is stored as the id that `value_id` makes of its text, and a missing one as `no_id`.
#include "core/features/featurizer.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include <absl/container/flat_hash_map.h>

#include "core/features/calendar.h"
#include "core/features/column_values.h"
#include "core/features/crosses.h"
#include "core/features/feature_stats.h"
#include "core/features/image_loader.h"
#include "core/features/stored_labels.h"
#include "core/features/towers.h"
#include "core/schema/minibatch_reset.h"

namespace edl {
namespace {

using PlacesById = absl::flat_hash_map<uint64_t, int64_t, std::identity>;

PlacesById places_of(const Column& column, const std::vector<std::string>& categories) {
  PlacesById places;
  for (const std::string& text : categories)
    places.try_emplace(value_id(column, text), places.size());
  return places;
}

/// One feature's columns in the dense input.
struct DenseColumns {
  float* first = nullptr;
  int64_t stride = 0;

  [[nodiscard]] float* of(size_t row) const { return first + (row * stride); }
};

class FeatureLoader {
 public:
  explicit FeatureLoader(const Feature& feature)
      : feature_(feature), places_(places_of(feature.column, feature.vocabulary)) {
    if (!feature.fill_text.empty()) fill_id_ = value_id(feature.column, feature.fill_text);
    // A calendar code is an hour, weekday, month or day of the month, with its own one-hot float.
    // These floats follow the `column.width` floats that hold the time as a number.
    for (int64_t place = feature.column.width; const int64_t code : feature.one_hot_calendar_codes)
      places_[code] = place++;
  }

  [[nodiscard]] const Feature& feature() const { return feature_; }

  void load_dense(std::span<RecordCursor> records, DenseColumns columns) const {
    for (size_t row = 0; row < records.size(); ++row) {
      float* values = columns.of(row);
      if (feature_.type == Feature::Type::numeric) {
        if (feature_.column.stores_doubles) {
          load_numbers<double>(records[row], values);
        } else {
          load_numbers<float>(records[row], values);
        }
        continue;
      }
      std::fill_n(values, feature_.dense_width, 0);
      if (feature_.type == Feature::Type::datetime) {
        load_datetime(records[row], values);
      } else if (feature_.type == Feature::Type::indices) {
        spread_indices(records[row], values);
      } else {
        load_one_hot(records[row], values);
      }
    }
  }

  void load_ids(std::span<RecordCursor> records, std::span<IdInput> fields) const {
    if (feature_.type == Feature::Type::indices) {
      load_indices(records, fields);
      return;
    }
    IdInput& field = fields[0];
    if (feature_.combiner == Combiner::none) {  // The list is not pooled.
      load_sequences(records, field);
      return;
    }
    if (feature_.type == Feature::Type::categorical && !feature_.onnx_input_name.empty()) {
      load_category_numbers(records, field);
      return;
    }
    if (feature_.type == Feature::Type::ids && !feature_.column.is_list &&
        feature_.hash_buckets == 0) {
      load_single_ids(records, field);
      return;
    }
    for (RecordCursor& record : records) {
      take_known(record, [&](uint64_t id, int64_t /*place*/) { field.values.push_back(id); });
      field.offsets.push_back(field.values.size());
    }
  }

 private:
  /// Standardises a record's numbers. The arithmetic is done in `Number`, the stored type, so that
  /// a double is narrowed to float only after the mean has been subtracted.
  template <typename Number>
  void load_numbers(RecordCursor& record, float* values) const {
    const Number factor = 1 / static_cast<Number>(feature_.scale);
    bool is_missing = false;
    for (int64_t i = 0; i < feature_.column.width; ++i) {
      auto number = record.take<Number>();
      is_missing |= std::isnan(number);
      if (feature_.takes_signed_log) number = signed_log(number);
      number = feature_.outliers.replace(std::isnan(number) ? static_cast<Number>(feature_.fill)
                                                            : number);
      values[i] = static_cast<float>((number - static_cast<Number>(feature_.mean)) * factor);
    }
    // With `marks_missing`, the feature's last float says whether a number was missing.
    if (feature_.marks_missing) values[feature_.dense_width - 1] = is_missing ? 1 : 0;
  }

  void load_datetime(RecordCursor& record, float* values) const {
    const auto seconds = RecordCursor(record).take<double>();
    load_numbers<double>(record, values);
    if (std::isnan(seconds)) return;
    for (const int64_t code : calendar_codes(seconds)) {
      if (const auto found = places_.find(code); found != places_.end()) values[found->second] = 1;
    }
  }

  [[nodiscard]] int64_t bucket_of(double number) const {
    const std::vector<double>& boundaries = feature_.boundaries;
    if (std::isnan(number) && feature_.marks_missing) return std::ssize(boundaries) + 1;
    number = feature_.outliers.replace(std::isnan(number) ? feature_.fill : number);
    return std::ranges::upper_bound(boundaries, number) - boundaries.begin();
  }

  /// Numbers the categories from 1, for an imported ONNX model. 0 stands for any other value.
  void load_category_numbers(std::span<RecordCursor> records, IdInput& field) const {
    for (RecordCursor& record : records) {
      record.take_ids(feature_.column.is_list, [&](uint64_t id) {
        const auto found = places_.find(id == no_id ? fill_id_ : id);
        field.values.push_back(found == places_.end() ? 0 : found->second + 1);
      });
      field.offsets.push_back(field.values.size());
    }
  }

  /// Loads the last `max_length` items of each list. A missing or unknown item becomes `gap_id`,
  /// which has no embedding row, rather than being dropped, so that parallel lists stay aligned.
  void load_sequences(std::span<RecordCursor> records, IdInput& field) const {
    for (RecordCursor& record : records) {
      const int64_t count = record.take<uint32_t>();
      const int64_t kept = std::min(count, feature_.max_length);
      record.take_bytes((count - kept) * sizeof(uint64_t));
      for (int64_t i = 0; i < kept; ++i) {
        const auto id = record.take<uint64_t>();
        if (id == no_id || (feature_.type == Feature::Type::categorical && !places_.contains(id))) {
          field.values.push_back(gap_id);
        } else {
          field.values.push_back(feature_.hash_buckets > 0 ? id % feature_.hash_buckets : id);
        }
      }
      field.offsets.push_back(field.values.size());
    }
  }

  /// The fast path for a column with one id per record. Most columns of a click log are such, so
  /// the loop has no branch on whether an id is missing (`no_id`, which is 0).
  void load_single_ids(std::span<RecordCursor> records, IdInput& field) const {
    field.values.resize(records.size());
    field.offsets.resize(records.size() + 1);
    uint32_t count = 0;
    for (size_t row = 0; row < records.size(); ++row) {
      auto id = records[row].take<uint64_t>();
      id += static_cast<uint64_t>(id == no_id) * fill_id_;
      field.values[count] = id;
      count += static_cast<uint32_t>(id != no_id);
      field.offsets[row + 1] = count;
    }
    field.values.resize(count);
  }

  /// Calls `visit(id, its index in a one-hot input)` for each id that the model knows.
  template <typename Visit>
  void take_known(RecordCursor& record, const Visit& visit) const {
    if (feature_.type == Feature::Type::buckets) {
      const int64_t bucket = bucket_of(record.take_number(feature_.column));
      visit(bucket, bucket);
      return;
    }
    record.take_ids(feature_.column.is_list, [&](uint64_t id) {
      if (id == no_id) id = fill_id_;
      // If training saw only one category (`constant`), it replaces any other value.
      if (feature_.constant && !places_.empty()) id = places_.begin()->first;
      if (id == no_id) return;
      if (feature_.type == Feature::Type::ids) {
        if (feature_.hash_buckets > 0) id %= feature_.hash_buckets;
        visit(id, static_cast<int64_t>(id));
      } else if (const auto found = places_.find(id); found != places_.end()) {
        visit(id, found->second);
      }
    });
  }

  void load_one_hot(RecordCursor& record, float* values) const {
    float count = 0;
    take_known(record, [&](uint64_t /*id*/, int64_t place) {
      ++values[place];
      ++count;
    });
    if (count <= 1 || feature_.combiner == Combiner::sum) return;
    const float divisor = feature_.combiner == Combiner::mean ? count : std::sqrt(count);
    for (float& value : std::span(values, feature_.dense_width)) value /= divisor;
  }

  /// Writes sparse `index:value` pairs, as in libsvm, into the dense input. An index outside the
  /// range seen in training has no place there, and is left out.
  void spread_indices(RecordCursor& record, float* values) const {
    const std::vector<float>& scales = feature_.index_scales;
    record.take_indices([&](uint32_t /*position*/, uint64_t index, float weight) {
      const uint64_t place = index - feature_.first_index;
      if (place >= scales.size()) return;
      values[place] = feature_.outliers.replace(values[place] + (weight / scales[place]));
    });
  }

  /// Loads `index:value` pairs as ids with weights. A record's pair i goes to `fields[i]`, or to
  /// the last field if there are fewer fields than pairs.
  static void load_indices(std::span<RecordCursor> records, std::span<IdInput> fields) {
    for (RecordCursor& record : records) {
      record.take_indices([&](uint32_t position, uint64_t index, float weight) {
        IdInput& field = fields[std::min<size_t>(position, fields.size() - 1)];
        field.values.push_back(index);
        field.weights.push_back(weight);
      });
      for (IdInput& field : fields) field.offsets.push_back(field.values.size());
    }
    for (IdInput& field : fields) {
      if (std::ranges::count(field.weights, 1.0F) == std::ssize(field.weights))
        field.weights.clear();
    }
  }

  const Feature& feature_;
  PlacesById places_;         // The position of each category or calendar code.
  uint64_t fill_id_ = no_id;  // Stands in for a missing id.
};

/// Loads feature crosses. It keeps its own copy of the ids of the features that they combine, since
/// the minibatch may hold those features as one-hot floats instead of ids.
class CrossLoader {
 public:
  explicit CrossLoader(const Features::Spec& spec) : crosses_(spec.crosses) {
    for (const Feature& cross : crosses_) {
      std::vector<const IdInput*>& sources = sources_.emplace_back();
      sources.reserve(cross.crossed_inputs.size());
      for (const std::string& name : cross.crossed_inputs) sources.push_back(&ids_[name]);
    }
  }

  /// Keeps the ids of the loader's feature, if a cross reads it. The cursors in `records` point at
  /// that feature's column, and are not moved.
  void note_input(const FeatureLoader& loader, std::span<const RecordCursor> records) {
    const auto found = ids_.find(loader.feature().name);
    if (found == ids_.end()) return;
    IdInput& ids = found->second;
    ids.values.clear();
    ids.offsets.assign(1, 0);
    cursors_.assign(records.begin(), records.end());
    loader.load_ids(cursors_, {&ids, 1});
  }

  void load(std::span<IdInput> fields) const {
    for (size_t i = 0; i < crosses_.size(); ++i) load_cross(crosses_[i], sources_[i], fields[i]);
  }

 private:
  const std::vector<Feature>& crosses_;
  std::map<std::string, IdInput> ids_;                // By the input's name.
  std::vector<std::vector<const IdInput*>> sources_;  // Each cross's inputs, in `ids_`.
  std::vector<RecordCursor> cursors_;
};

/// Loads each record's image, and meanwhile prefetches the start of a later record.
void load_images(ImageLoader& loader, const Feature& feature, std::span<RecordCursor> records,
                 DenseInput& images) {
  constexpr size_t records_ahead = 3;
  constexpr size_t prefetch_stride = 64;
  constexpr size_t max_fetched_bytes = 1024;
  for (size_t row = 0; row < records.size(); ++row) {
    const std::string_view ahead =
        records[std::min(row + records_ahead, records.size() - 1)].rest();
    for (size_t at = 0; at < std::min(ahead.size(), max_fetched_bytes); at += prefetch_stride) {
      __builtin_prefetch(ahead.data() + at);
    }
    loader.load(records[row], feature, row_of(images, row));
  }
}

/// Writes one of `values` for each record. A missing label is NaN.
void load_single_label(const LabelFeature& label, const PlacesById& classes,
                       std::span<RecordCursor> records, std::span<float> values) {
  for (size_t row = 0; row < records.size(); ++row) {
    if (label.task == Task::regression) {
      values[row] =
          static_cast<float>((records[row].take_number(label.column) - label.mean) / label.scale);
      continue;
    }
    const auto id = records[row].take<uint64_t>();
    const auto found = classes.find(id);
    // Only the label of a named task, from a [task.NAME] table, may be missing.
    if (found == classes.end() && (id != no_id || label.name.empty())) refuse_damaged_store();
    values[row] = found == classes.end() ? NAN : static_cast<float>(found->second);
  }
}

/// Loads a multi-label column as 0s and 1s into `values`, which is [classes, records]. A list of
/// just `no_id` is a missing label and gives NaNs, whereas an empty list gives 0 for every class.
void load_listed_labels(const PlacesById& classes, std::span<RecordCursor> records,
                        std::span<float> values) {
  std::ranges::fill(values, 0);
  for (size_t row = 0; row < records.size(); ++row) {
    for (auto count = records[row].take<uint32_t>(); count > 0; --count) {
      const auto id = records[row].take<uint64_t>();
      if (id == no_id) {
        for (size_t at = row; at < values.size(); at += records.size()) values[at] = NAN;
      } else if (const auto found = classes.find(id); found != classes.end()) {
        values[(found->second * records.size()) + row] = 1;
      }
    }
  }
}

}  // namespace

struct Featurizer::State {
  Features features;
  std::vector<FeatureLoader> loaders;
  std::vector<size_t> item_inputs;  // The indices of the inputs that identify a retrieval item.
  std::optional<CrossLoader> crosses;
  std::optional<ImageLoader> images;
  std::vector<PlacesById> classes;  // Per label.
};

Featurizer::Featurizer(const Features& features, const std::vector<std::string>& augment)
    : state_(std::make_unique<State>()) {
  state_->features = features;
  const Features::Spec& spec = state_->features.spec();
  for (const Feature& feature : spec.inputs) state_->loaders.emplace_back(feature);
  state_->item_inputs = item_identifying_inputs(spec);
  state_->crosses.emplace(spec);
  if (!spec.image.shape.empty()) state_->images.emplace(spec.image, augment);
  for (const LabelFeature& label : spec.labels) {
    state_->classes.push_back(places_of(label.column, label.classes));
  }
}

Featurizer::~Featurizer() = default;

void Featurizer::load_inputs(std::span<RecordCursor> records, RandomKey key, Minibatch& minibatch) {
  reset_minibatch(state_->features.schema(), std::ssize(records), minibatch);
  identify_items(state_->features.spec(), state_->item_inputs, records, minibatch);
  if (records.empty()) return;
  DenseColumns columns;
  // An image is the first dense input. The other features' floats share the last.
  if (!minibatch.dense.empty()) {
    columns = {minibatch.dense.back().values.data(), element_count(minibatch.dense.back().shape)};
  }
  std::span<IdInput> fields = minibatch.ids;
  std::optional<ImageLoader>& images = state_->images;
  for (const FeatureLoader& loader : state_->loaders) {
    const Feature& feature = loader.feature();
    state_->crosses->note_input(loader, records);
    if (feature.type == Feature::Type::image && images) {
      load_images(*images, feature, records, minibatch.dense.front());
    } else if (feature.dense_width > 0) {
      loader.load_dense(records, columns);
      columns.first += feature.dense_width;
    } else {
      loader.load_ids(records, fields.first(feature.id_field_count));
      fields = fields.subspan(feature.id_field_count);
    }
  }
  state_->crosses->load(fields);
  for (size_t row = 0; row < records.size() && images; ++row) {
    images->augment_and_normalise(key.with(row), row_of(minibatch.dense.front(), row));
  }
}

void Featurizer::load_labels(std::span<RecordCursor> records, Minibatch& minibatch) const {
  const Features::Spec& spec = state_->features.spec();
  for (size_t row = 0; row < records.size() && !spec.weight_column.empty(); ++row) {
    const auto weight = records[row].take<float>();
    minibatch.weights.push_back(std::isnan(weight) ? 1 : weight);
  }
  minibatch.labels.resize(target_count(spec) * records.size());
  std::span<float> rest = minibatch.labels;
  for (size_t i = 0; i < spec.labels.size(); ++i) {
    const LabelFeature& label = spec.labels[i];
    const std::span<float> values = rest.first(target_count(label) * records.size());
    if (label.is_multilabel()) {
      load_listed_labels(state_->classes[i], records, values);
    } else {
      load_single_label(label, state_->classes[i], records, values);
    }
    rest = rest.subspan(values.size());
  }
}

}  // namespace edl
