#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/predictions/prediction_writer.h"

namespace edl {

/// Throws a UserError if the shared library that wraps Apache Arrow cannot be loaded.
void expect_parquet_writer();

/// Returns a writer of predictions to the Parquet file `output.path`. `keys` names the input
/// columns that are copied to the output to identify each record.
std::unique_ptr<PredictionWriter> make_parquet_prediction_writer(
    const Schema& schema, const std::vector<std::string>& keys, const OutputOptions& output,
    FileSystem& files);

}  // namespace edl
