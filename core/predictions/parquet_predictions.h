#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/predictions/prediction_writer.h"

namespace edl {

/// Throws a UserError if the Arrow module cannot be loaded.
void expect_parquet_writer();

/// What `make_prediction_writer` gives for `output.parquet`.
std::unique_ptr<PredictionWriter> make_parquet_prediction_writer(
    const Schema& schema, const std::vector<std::string>& keys, const OutputOptions& output,
    FileSystem& files);

}  // namespace edl
