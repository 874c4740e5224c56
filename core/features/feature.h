// Describes how one column of a file becomes a model's input: either floats in the dense input,
// where each float of a record is a "place", or ids in an "id field", which is a named input whose
// ids are looked up in an embedding table.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "core/base/shape.h"
#include "core/schema/schema.h"
#include "core/store/column.h"

namespace edl {

/// Numbers far from all the others, such as a 999999 that stands for "unknown". Each is replaced by
/// a stand-in just outside the others' range. By default there are none.
struct OutlierBounds {
  double below = -std::numeric_limits<double>::infinity();
  double above = std::numeric_limits<double>::infinity();
  double low_stand_in = 0;
  double high_stand_in = 0;

  template <typename Number>
  [[nodiscard]] Number replace(Number number) const {
    if (number < below) return static_cast<Number>(low_stand_in);
    return number > above ? static_cast<Number>(high_stand_in) : number;
  }
};

/// The share of a column's records that lack a value, and of its values that the model never saw.
struct MissingAndUnseenShares {
  double missing = 0;
  std::optional<double> unseen;  // Unset for a column with no vocabulary or embedding table.
};

struct Feature {
  enum class Type : uint8_t {
    numeric,      // (x - mean) / scale, after any signed log and the replacing of `outliers`.
    buckets,      // The number of `boundaries` that are at most x.
    categorical,  // The value's hash, if the value is in `vocabulary`.
    ids,          // The value's hash, modulo `hash_buckets` if that is set.
    indices,      // Integers as written, not hashed. See `id_field_count`.
    image,
    datetime,  // Unix time, treated as `numeric`, and then the `one_hot_calendar_codes` places.
  };

  Type type = Type::numeric;
  std::string name;   // The name of the feature's id field.
  std::string title;  // The column's name as the file spells it.
  Column column;      // How the column is parsed.
  /// How many places the feature has in the dense input, or 0 if it gives ids. For a model that
  /// takes no ids, each id has a place, which holds the id's weight.
  int64_t dense_width = 0;

  bool takes_signed_log = false;
  double mean = 0;
  double scale = 1;
  double fill = 0;         // Stands in for a missing number, after the log.
  OutlierBounds outliers;  // Applied after the log and the fill, or after `index_scales`.
  std::vector<double> boundaries;
  /// Whether a missing number sets a last dense place to 1, or has a last bucket of its own.
  bool marks_missing = false;
  bool constant = false;  // Training saw only one value, which replaces any other.
  /// The training files write this number as a word such as `true` or `no`, so an exported model
  /// takes it as text.
  bool spells_booleans_in_words = false;
  /// The parts of a date that have a one-hot place, in one numbering: 0-23 are the hours, 24-30 the
  /// weekdays, 31-42 the months, and 43-73 the days of a month.
  std::vector<int64_t> one_hot_calendar_codes;
  /// The bins for piecewise-linear encoding. A bin names the number that it encodes by its place,
  /// counted from this feature's first place.
  std::vector<ColumnBins> bins;

  std::vector<std::string> vocabulary;  // Sorted. A one-hot input has this order.
  std::string fill_text;                // Stands in for a missing category or id, unless empty.
  int64_t hash_buckets = 0;

  /// For `indices`: each id field takes one index of a record's list, and the last takes the rest.
  int64_t id_field_count = 1;
  /// Where libsvm's `index:value` pairs fill the dense input: the index that goes to place 0.
  int64_t first_index = 0;
  std::vector<float> index_scales;  // For such pairs, the divisor of each place.

  std::string table;  // Features with the same table name share embeddings. If empty, it is `name`.
  /// Whether all embedding layers that read the feature use one table, and not one each.
  bool layers_share_table = false;
  /// Set for a column that a warm start added. Its embedding rows start as zeros, so that they have
  /// no effect at first.
  bool starts_at_zero = false;
  Combiner combiner = Combiner::sum;  // How a list's embeddings are pooled.
  int64_t embedding_dim = 0;          // 0 leaves the width to the model.

  /// With `Combiner::none`, a list stays a sequence. These are how many of its last items are kept,
  /// and the job key that made it a sequence.
  int64_t max_length = 0;
  std::string sequence_job_key;
  /// For a feature cross: the names of the inputs it combines.
  std::vector<std::string> crossed_inputs;

  std::string onnx_input_name;  // Empty unless the feature feeds an imported ONNX model.

  Tower tower = Tower::none;  // The side of a two-tower retrieval model that the feature feeds.
  /// Set when `--layer` asks for the output of a layer that does not depend on this feature. The
  /// feature then reads as missing.
  bool is_unused_by_output = false;

  /// Unset if the checkpoint did not record them.
  std::optional<MissingAndUnseenShares> missing_and_unseen_shares;
};

/// A label column, with the statistics fitted on the training data. A multi-label column is a list
/// of categories: each of its `classes` is a binary target, and has two of the `class_weights`.
struct LabelFeature {
  std::string name;   // The NAME of the job's [task.NAME] table. Empty for `data.label`.
  std::string title;  // The column's name as the file spells it.
  Column column;      // Of the kind `category` or `number`.
  Task task = Task::regression;
  std::vector<std::string> classes;
  std::vector<float> class_weights;  // Their mean over the training records is 1. May be empty.
  double mean = 0;
  double scale = 1;
  OutlierBounds outliers;  // In standardised units. Only the loss replaces them.

  [[nodiscard]] bool is_multilabel() const { return column.is_list; }
};

/// An image is resized to `shape`, and its pixels in [0, 1] then become (x - mean) / std.
struct ImageInput {
  Shape shape;  // [height, width, channels], or empty when there is no image.
  std::string resize = "crop";
  std::vector<float> mean;  // Per channel, like `std`. Both are empty if pixels stay as they are.
  std::vector<float> std;
  bool from_numeric_columns = false;  // The numeric features are the pixels.
};

}  // namespace edl
