// core/schema: what data, models and servers agree on: the schema, the minibatch, the layout of a
// model's state, the plug-in hooks and the limits. It uses only core/base and the plug-in API.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/shape.h"
#include "core/schema/life_cycle.h"

namespace edl {

/// `retrieval` needs no label: each record pairs a query with an item.
enum class Task : uint8_t { binary, multiclass, regression, retrieval };

/// How the vectors of a bag of ids become one. With `none` they stay a sequence.
enum class Combiner : uint8_t { sum, mean, sqrtn, none };

/// The side of a retrieval model that a column feeds.
enum class Tower : uint8_t { none, query, item };

/// An input of a model that was imported from an ONNX file.
struct NamedInput {
  enum class Kind : uint8_t { floats, integers, booleans };

  std::string name;
  Kind kind = Kind::floats;
  std::optional<int64_t> width;      // Values per record. Unset where the model leaves it free.
  bool takes_image = false;          // Judged by its shape.
  std::vector<std::string> columns;  // The names and globs that `model.inputs` gives it, if any.
};

/// What a model asks of its data. It is known before any data is read.
struct ModelNeeds {
  /// The kind of records that the data source `synthetic:N` generates. `line` is y = ax + b.
  enum class Sample : uint8_t { table, images, ids, line };

  Sample synthetic_kind = Sample::table;
  bool takes_ids = false;     // Whether categories come as embedding ids, and not one-hot.
  bool takes_hashes = false;  // Like `takes_ids`, but only for columns with no vocabulary.
  bool takes_label = true;    // If false, the one target is of `Task::retrieval`.
  bool takes_bins = false;    // Whether numeric columns are also cut into bins.
  /// Whether a warm start takes the classes from its checkpoint. The data may then have only one.
  bool has_checkpoint_classes = false;
  Shape image_shape;                         // An image model's default [height, width, channels].
  std::optional<int64_t> fixed_class_count;  // Set when the model fixes the number of classes.
  /// For a model of a fixed vocabulary: each record is `id_count` integers below `id_limit`, which
  /// are used as ids without hashing, one field per position.
  std::optional<int64_t> id_count;
  std::optional<int64_t> id_limit;
  /// How images were normalised when the model's starting weights were trained, if that is known.
  std::vector<double> image_mean;
  std::vector<double> image_std;
  /// The columns that are sequences, such as items clicked before. `history_targets` is empty, or
  /// names for each the column that shares its embedding table, such as the candidate item.
  std::vector<std::string> histories;
  std::vector<std::string> history_targets;
  std::vector<NamedInput> onnx_inputs;

  /// For retrieval: the names and globs of each tower's columns.
  std::vector<std::string> query_columns;
  std::vector<std::string> item_columns;
};

/// One bin of a number's piecewise-linear encoding. The bin's value rises from 0 at `low` to 1 at
/// `high`, and is constant outside. Invariant: `low < high`.
struct Bin {
  int64_t dense_index = 0;  // The index of the encoded number among a record's dense inputs.
  float low = 0;
  float high = 1;
  float mean = 0;  // The mean of the bin's value over the training records.
};

/// The bins that together describe one column of the data.
using ColumnBins = std::vector<Bin>;

struct DenseField {
  std::string name;              // `image` or `numeric`.
  Shape shape;                   // One record's shape: [height, width, channels] or [columns].
  std::vector<ColumnBins> bins;  // Empty unless the model asks for bins (`takes_bins`).
  std::vector<Tower> towers;     // For retrieval: the tower of each of a record's floats.
};

struct IdField {
  std::string name;
  std::string table;  // The embedding table, which fields may share. By default, `name`.
  Combiner combiner = Combiner::sum;
  std::optional<int64_t> embedding_dim;  // Unset leaves the width to the model.
  bool layers_share_table = false;       // If false, each layer has its own table for the field.

  std::string column;      // The column's name as the file spells it. Empty for a feature cross.
  int64_t max_length = 0;  // A sequence's length. Above 0 exactly when `combiner` is `none`.
  std::string sequence_job_key;  // The job key that made the field a sequence, for messages.
  bool starts_at_zero = false;   // Whether new embedding rows are zeros, and not random.
  LifeCycle life_cycle;          // When an id gets an embedding row, and when the row expires.
  Tower tower = Tower::none;
};

/// A range of consecutive values of a `NamedInput`, and where a minibatch holds them.
struct InputPart {
  enum class Source : uint8_t { image, numeric, ids };

  std::string input;   // The NamedInput's name.
  std::string column;  // For messages.
  Source source = Source::numeric;
  int64_t index = 0;  // The index of its first float in the numeric input, or of its id field.
  int64_t width = 1;  // For ids, the length that they are padded to.
};

/// The job key of a setting in the TOML table [task.`table`], such as `task.click.loss`. For an
/// empty `table` it is the key that a job without [task.NAME] tables uses, such as `model.loss`.
std::string task_key(const std::string& table, std::string_view setting);

/// One thing that a model predicts.
struct Target {
  std::string name;  // Empty for the only target of a job with `data.label`.
  Task task = Task::regression;
  std::vector<std::string> classes;  // As the data spells them. Binary: negative, then positive.
  std::vector<float> class_weights;  // What each class counts for in the loss. Empty for all ones.
  double threshold = 0.5;            // Binary: the positive class is predicted above it.
  /// A regression label in its own units is `label_mean + label_scale * label`.
  double label_mean = 0;
  double label_scale = 1;
  std::optional<double> min_prediction;  // In the label's own units.

  /// The NAME in the job's [task.NAME], or empty. A multi-label column's targets share one name.
  std::string task_name;
  double weight = 1;                 // Multiplies its loss in the job's loss.
  std::string loss;                  // Empty to use `model.loss`.
  std::vector<std::string> metrics;  // Empty to use `model.metrics`.
  std::string output;                // The layer or ONNX output that predicts it. May be empty.

  /// With the flag `--layer`, the target stands for the output of that layer, and has its name.
  /// This is then the layer's width, and otherwise 0.
  int64_t layer_width = 0;

  /// Numbers that a model gives per record.
  [[nodiscard]] int64_t output_width() const {
    if (layer_width > 0) return layer_width;
    return task == Task::multiclass ? static_cast<int64_t>(classes.size()) : 1;
  }
  /// The name of one of its metrics or prediction columns: `click.auc`, or `auc` if it has no name.
  [[nodiscard]] std::string qualified(const std::string& part) const {
    return name.empty() ? part : name + '.' + part;
  }
  [[nodiscard]] std::string job_key(std::string_view setting) const {
    return task_key(task_name, setting);
  }
};

/// What every minibatch holds.
struct Schema {
  std::vector<DenseField> dense;
  std::vector<IdField> ids;
  std::vector<InputPart> onnx_input_parts;  // In each input's own order.
  /// Invariant: there is one target with no name, or one or more that all have names.
  std::vector<Target> targets = std::vector<Target>(1);

  [[nodiscard]] bool is_retrieval() const { return targets.front().task == Task::retrieval; }
  /// Whether the targets have names. Only then may a record lack a label.
  [[nodiscard]] bool has_named_targets() const { return !targets.front().name.empty(); }
  /// The index at which the outputs of `target` start. A record's outputs are in target order.
  [[nodiscard]] int64_t first_output(size_t target) const;
  /// Numbers that a model gives per record, for all targets.
  [[nodiscard]] int64_t output_width() const { return first_output(targets.size()); }
};

}  // namespace edl
