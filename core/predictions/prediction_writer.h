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
  std::string path;  // The master writes this file, and the command moves it into place.
  bool json_lines = false;
  bool parquet = false;
  std::vector<bool> integer_keys;  // For Parquet: which columns of `data.key` hold only integers.
  bool raw = false;  // In CSV, put no `'` before text that a spreadsheet would run as a formula.
  std::vector<std::string> columns;  // `NAME` or `NAME=SOURCE`. Empty for all.
  std::string layer;                 // If set, this layer's values replace the predictions.
};

class PredictionWriter {
 public:
  virtual ~PredictionWriter() = default;

  /// Writes one record's row. `keys` has a value for each column of `data.key`. `outputs` are
  /// probabilities or a regression's standardised value, or empty for a skipped record.
  virtual void write(std::span<const std::string_view> keys, std::span<const float> outputs) = 0;
  /// Syncs the file.
  virtual void finish() = 0;
};

/// Writes `output.path` from the start, as CSV, JSON Lines or Parquet. `keys` is `data.key`.
/// Warnings for the user go to `warnings`, which must outlive the writer.
std::unique_ptr<PredictionWriter> make_prediction_writer(const Schema& schema,
                                                         const std::vector<std::string>& keys,
                                                         const OutputOptions& output,
                                                         FileSystem& files,
                                                         std::vector<std::string>& warnings);

}  // namespace edl
