// Which columns a file of predictions has.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/schema/schema.h"

namespace edl {

struct PredictionColumn {
  /// A `key` column is copied from a data column that the job lists in `data.key`. An `output`
  /// column holds one of the model's raw outputs.
  enum class Source : uint8_t { key, prediction, probability, output };

  std::string name;
  Source source = Source::prediction;
  size_t index = 0;   // Which `data.key` column, class or raw output, depending on `source`.
  size_t target = 0;  // The index in `schema.targets`.
};

/// `requested` holds the items of `--columns`: `NAME`, or `NAME=SOURCE` to rename the column
/// SOURCE. If it is empty, the default columns are returned. `keys` is the job's `data.key`. Throws
/// a UserError for an unknown column or a name that occurs twice.
std::vector<PredictionColumn> prediction_columns(const Schema& schema,
                                                 const std::vector<std::string>& keys,
                                                 const std::vector<std::string>& requested);

}  // namespace edl
