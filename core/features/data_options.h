// The [data], [features] and [task] tables of a job's TOML file.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/config/keys.h"
#include "core/formats/text_options.h"

namespace edl {

struct ImageOptions {
  std::vector<int64_t> size;  // [side], [height, width] or [height, width, channels].
  std::string resize = "crop";
  std::vector<double> mean;
  std::vector<double> std;
  std::vector<std::string> augment;
  std::string column;  // The data column that holds the images' paths.
};

/// One [features.NAME] table.
struct FeatureOptions {
  std::string name;
  std::vector<std::string> columns;
  std::vector<std::string> cross;  // Columns or features whose combination is one id.
  std::string type;
  std::string format;               // A date's pattern, as for strptime.
  std::string transform;            // For numbers: `standardize`, `log` or `none`.
  std::vector<double> boundaries;   // Cut a number into buckets.
  std::optional<std::string> fill;  // Stands in for a missing value.
  std::string separator;            // Splits a field into a list.
  std::string combiner;             // How the vectors of a list become one, such as `mean`.
  std::optional<int64_t> embedding_dim;
  std::optional<int64_t> hash_buckets;
  std::optional<int64_t> min_count;           // Values seen less often count as unseen.
  std::optional<int64_t> expire_after_steps;  // Drops an embedding row unused for this long.
  std::optional<int64_t> max_length;          // The length that a list is padded to.
  std::string table;  // The embedding table's name. Features with the same `table` share it.

  [[nodiscard]] std::vector<std::string> column_patterns() const {
    return columns.empty() ? std::vector{name} : columns;
  }
};

/// One [task.NAME] table.
struct TaskOptions {
  std::string name;
  std::string label;
  std::string type;  // The kind of label, such as `multilabel`.
  std::map<std::string, std::string> label_map;
  std::string positive_label;
  std::optional<config::Node> class_weight;
  std::string separator;  // Splits a multi-label column.

  std::string loss;
  double weight = 1;  // Multiplies this task's loss in the total.
  std::vector<std::string> metrics;
  std::string output;  // The layer or ONNX output that predicts the label.
  std::optional<double> threshold;
  std::optional<double> min_prediction;
};

struct DataOptions {
  std::vector<std::string> train;
  std::vector<std::string> validation;
  std::vector<std::string> predict;
  std::optional<double> validation_fraction;
  std::string validation_time;   // A column. The latest records by it are held out.
  std::string validation_group;  // A column. Records that share a value are held out together.
  std::string format;
  bool follow = false;                   // Keeps training on the files that appear in `train`.
  std::optional<double> settle_seconds;  // How long such a file must first stay unchanged.

  std::string label;
  std::string task;  // The kind of label, such as `multilabel`. Empty if it is to be inferred.
  std::map<std::string, std::string> label_map;
  std::string positive_label;

  std::vector<std::string> columns;  // Names the columns of a file that has no header.
  // The next six lists hold columns or globs, by how they are read. The values of the columns in
  // `ids` are hashed to 64 bits.
  std::vector<std::string> numeric;
  std::vector<std::string> categorical;
  std::vector<std::string> ids;
  std::vector<std::string> datetime;
  std::vector<std::string> text_columns;
  std::vector<std::string> ignore;
  std::vector<std::string> key;  // Columns that are copied into the predictions, not features.
  std::string weight;            // The column of record weights.
  std::string group;             // The column that metrics group records by. Changes no feature.
  std::optional<config::Node> class_weight;  // `balanced`, or a table of classes and weights.

  TextOptions text;  // The delimiter, quoting and encoding of text files.
  std::optional<std::vector<std::string>> missing_values;

  std::string transform;  // The name of a plug-in's function over each minibatch.
  bool shuffle = true;
  int64_t max_bad_records = 0;

  ImageOptions image;
  std::vector<FeatureOptions> features;
  std::vector<TaskOptions> tasks;

  /// The column that decides which records are held out. Empty when the split is random.
  [[nodiscard]] const std::string& split_column() const {
    return validation_time.empty() ? validation_group : validation_time;
  }
  /// Whether a part of `train` is held out for validation.
  [[nodiscard]] bool holds_out() const { return validation_fraction || !split_column().empty(); }
};

/// Declares [data], [features] and [task] in the job's top-level keys.
void declare(config::Keys& job, DataOptions& options);

/// Checks the rules that span several keys, once all have been read.
void check(DataOptions& options, Problems& problems);

/// The type that a feature's keys state or imply, or "" when it is left to the data.
std::string stated_type(const FeatureOptions& feature);

}  // namespace edl
