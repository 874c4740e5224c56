// core/predictions: writes a model's outputs as CSV or JSON Lines. It needs only the schema and a
// FileSystem.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/base/file_system.h"
#include "core/schema/hooks.h"
#include "core/schema/schema.h"

namespace edl {

struct OutputOptions {
  std::string path;  // The master writes this file, and the command moves it into place.
  bool json_lines = false;
  bool raw = false;
  std::vector<std::string> columns;  // `NAME` or `NAME=SOURCE`. Empty for all.
};

/// Writes `output.path` from the start, as CSV or JSON Lines, and syncs it in `finish`. `key` is
/// `data.key`. Warnings for the user go to `warnings`, which must outlive the writer.
std::unique_ptr<PredictionSink> make_prediction_writer(const Schema& schema, const std::string& key,
                                                       const OutputOptions& output,
                                                       FileSystem& files,
                                                       std::vector<std::string>& warnings);

}  // namespace edl
