// Writes the fitted features as ONNX nodes, which turn raw columns into what a model's layers read.
// It mirrors core/features/featurizer.cpp. Tensors are passed as the names of ONNX values.
#pragma once

#include <string>
#include <vector>

#include "core/features/features.h"
#include "core/formats/values.h"
#include "core/onnx/writer.h"

namespace edl {

/// The ids of one id input of the model, and their weights. Both tensors are [batch, n], and a
/// position that holds no id has weight 0.
struct OnnxIds {
  std::string ids;
  std::string weights;
};

struct OnnxInputs {
  std::vector<std::string> dense;  // The image, if any, with channels first; then the numbers.
  /// One per id input, in the schema's order. An input that the model does not read has empty
  /// names.
  std::vector<OnnxIds> ids;
};

OnnxInputs write_columns(OnnxWriter& onnx, const Features& features, const MissingValues& missing);

/// The type in which to standardise numbers: float64 if `mean` is so large next to `deviation` that
/// float32 would blur their differences, else float32.
OnnxType type_for_spread(double mean, double deviation);

/// [batch, n]: what each id's vector is multiplied by before a record's vectors are added.
std::string combining_factors(OnnxWriter& onnx, const std::string& weights, Combiner combiner);

/// 1 where `x` differs from `value`, and 0 elsewhere.
std::string ones_unless_equal(OnnxWriter& onnx, const std::string& x, int64_t value);

}  // namespace edl
