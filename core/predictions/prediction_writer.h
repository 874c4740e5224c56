// core/predictions: writes a model's outputs as CSV, JSON Lines or Parquet. It needs the schema, a
// FileSystem and, for Parquet, the Arrow module.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/file_system.h"
#include "core/schema/schema.h"

namespace edl {

struct OutputOptions {
  /// The master process writes this file, and the `edl` command then moves it to its destination.
  std::string path;
  bool json_lines = false;
  bool parquet = false;
  /// For Parquet: which key columns hold only integers. The key columns, which the job lists in
  /// `data.key`, are copied from the input to identify each row.
  std::vector<bool> integer_keys;
  /// In CSV, put no `'` before text that a spreadsheet would run as a formula.
  bool keeps_formulas = false;
  /// The columns to write: `NAME`, or `NAME=SOURCE` to rename the column SOURCE. Empty for all.
  std::vector<std::string> columns;
  std::string layer;  // If set, this layer's values replace the predictions.
};

class PredictionWriter {
 public:
  virtual ~PredictionWriter() = default;

  /// Writes one record's row. `keys` has a value for each key column. `outputs` are
  /// probabilities or a regression's standardised value, or empty for a record skipped as invalid.
  virtual void write(std::span<const std::string_view> keys, std::span<const float> outputs) = 0;
  /// Completes the file and syncs it to disk.
  virtual void finish() = 0;
};

/// Writes `output.path` from the start, as CSV, JSON Lines or Parquet. `keys` names the key
/// columns. Warnings for the user go to `warnings`, which must outlive the writer.
std::unique_ptr<PredictionWriter> make_prediction_writer(const Schema& schema,
                                                         const std::vector<std::string>& keys,
                                                         const OutputOptions& output,
                                                         FileSystem& files,
                                                         std::vector<std::string>& warnings);

}  // namespace edl
