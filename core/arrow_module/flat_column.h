// Reads the commonest columns of Parquet straight from their pages: one number or one string for
// each record. Going through Arrow's arrays would take several more copies of each value.
#pragma once

#include <cstdint>
#include <memory>

#include "core/arrow_module/column_values.h"

namespace parquet {
class RowGroupReader;
}  // namespace parquet

namespace edl {

/// One column of one row group.
class FlatColumn {
 public:
  virtual ~FlatColumn() = default;

  /// Reads the next records. The values are the same as when read through Arrow's arrays.
  virtual ColumnValues read(int64_t records) = 0;
};

/// Returns null unless each record holds one string, integer or float: not a list, a decimal or a
/// date. `leaf` is what the schema says of the column at index `column`.
std::unique_ptr<FlatColumn> open_flat_column(parquet::RowGroupReader& group, int column,
                                             const Leaf& leaf);

}  // namespace edl
