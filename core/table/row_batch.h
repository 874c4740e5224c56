#pragma once

#include <cstdint>
#include <vector>

namespace edl {

/// Rows of one table on their way to or from a file, column by column.
struct RowBatch {
  std::vector<uint64_t> ids;
  std::vector<int64_t> versions;                    // [rows]: when each row last changed.
  std::vector<float> weights;                       // [rows, dim]
  std::vector<std::vector<float>> state_variables;  // [state variable][rows, dim]
};

}  // namespace edl
