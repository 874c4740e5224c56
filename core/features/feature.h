// One column's way from a file to a model's input.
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
struct Outliers {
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
struct ValueShares {
  double missing = 0;
  std::optional<double> unseen;  // Unset for a column with no vocabulary or table.
};

struct Feature {
  enum class Type : uint8_t {
    numeric,      // (x - mean) / scale, after the signed log if `log`, and `outliers`.
    buckets,      // The number of `boundaries` that are at most x.
    categorical,  // The hash, for those in `vocabulary`.
    ids,          // The hash, modulo `hash_buckets` if that is set.
    indices,      // Integers as written: one id field per position, or one for all.
    image,
    datetime,  // A number as for `numeric`, and then the places of `calendar`.
  };

  Type type = Type::numeric;
  std::string name;   // The name of the feature's id field.
  std::string title;  // The column's name as the file spells it.
  Column column;
  /// How many places (floats per record) the feature has in the dense input, or 0 if it gives ids.
  /// For a model that takes no ids, each id has a place, which holds the id's weight.
  int64_t dense_width = 0;

  bool log = false;
  double mean = 0;
  double scale = 1;
  double fill = 0;    // Stands in for a missing number, after the log.
  Outliers outliers;  // Applied after the log and the fill, or after `index_scales`.
  std::vector<double> boundaries;
  /// Whether a missing number sets a last dense place to 1, or has a last bucket of its own.
  bool marks_missing = false;
  bool constant = false;       // Training saw one value, which stands in for any other.
  bool boolean_words = false;  // Whether the training files spell a boolean column in words.
  /// The parts of a date that have a one-hot place, in one numbering: 0-23 are the hours, 24-30 the
  /// weekdays, 31-42 the months, and 43-73 the days of a month.
  std::vector<int64_t> calendar;
  std::vector<ColumnBins> bins;  // Piecewise-linear encoding. Place 0 is the feature's first.

  std::vector<std::string> vocabulary;  // Sorted. A one-hot input has this order.
  std::string fill_text;                // Stands in for a missing category or id, unless empty.
  int64_t hash_buckets = 0;

  int64_t fields = 1;  // The number of id fields. The last takes all the indices that remain.
  /// Where libsvm's `index:value` pairs fill the dense input: the index that goes to place 0.
  int64_t first_index = 0;
  std::vector<float> index_scales;  // For such pairs, the divisor of each place.

  std::string table;                // Empty for a table of its own.
  bool table_spans_layers = false;  // If false, each embedding layer has its own table.
  /// Set for a column that a warm start added. Its rows start as zeros, and so have no effect yet.
  bool starts_at_zero = false;
  Combiner combiner = Combiner::sum;
  int64_t embedding_dim = 0;  // 0 leaves the width to the model.

  /// With `Combiner::none`: how many of a list's last items are kept, and the job key that asked.
  int64_t max_length = 0;
  std::string made_sequence_by;
  std::vector<std::string> cross;  // For a cross: the names of the inputs whose ids it combines.

  std::string model_input;  // The name of the imported model's input that it feeds, or empty.

  Tower tower = Tower::none;
  /// Set when the layer that `--layer` names does not need the feature, which then reads as
  /// missing.
  bool unread = false;

  std::optional<ValueShares> training_shares;  // Unset if the checkpoint did not record them.
};

/// A fitted label. A multi-label column is a list of categories: each of its `classes` is a binary
/// target, and has two of the `class_weights`.
struct LabelFeature {
  std::string name;  // The NAME of its [task.NAME]. Empty for `data.label`.
  std::string title;
  Column column;  // A `category` or a `number`.
  Task task = Task::regression;
  std::vector<std::string> classes;
  std::vector<float> class_weights;  // Their mean over the training records is 1. May be empty.
  double mean = 0;
  double scale = 1;
  Outliers outliers;  // In standardised units. Only the loss replaces them.

  [[nodiscard]] bool is_multilabel() const { return column.list; }
};

/// Pixels in [0, 1] are fitted to `shape`, and then become (x - mean) / std.
struct ImageInput {
  Shape shape;  // [height, width, channels], or empty when there is no image.
  std::string resize = "crop";
  std::vector<float> mean;  // Per channel. Both are empty when pixels stay as they are.
  std::vector<float> std;
  bool from_numbers = false;  // The numeric features are the pixels.
};

}  // namespace edl
