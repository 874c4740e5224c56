#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/checkpoint/stored_model.h"
#include "core/onnx/writer.h"

namespace edl {

/// An embedding table in an ONNX model: its rows in the order of their ids, and then a row of zeros
/// for the ids that have no row.
class OnnxTable {
 public:
  /// Copies the rows from `stored` into `onnx`, in chunks. `onnx` must outlive this object.
  OnnxTable(OnnxWriter& onnx, StoredModel& stored, const StoredTable& table);

  /// Adds a lookup of the tensor named `ids`, and returns the name of its result: [ids..., dim].
  std::string rows_of(const std::string& ids);

 private:
  // Both map ids to row numbers: with ONNX's `LabelEncoder`, or by an unrolled binary search.
  std::string row_numbers_by_encoder(const std::string& ids);
  std::string row_numbers_by_search(const std::string& ids);

  OnnxWriter& onnx_;
  int64_t row_count_ = 0;
  std::string rows_;            // The name of the rows' tensor.
  std::vector<uint64_t> keys_;  // The rows' ids, unless they are in ONNX's external data file.
  std::string stored_keys_;     // The name of the ids' tensor, if the ids are in that file.
};

}  // namespace edl
