#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace edl {

/// Transposes columns of `row_count` values each into rows. The first row starts at `rows`, and
/// each next one `row_bytes` later. The rows need no alignment.
void columns_to_rows(std::span<const uint64_t* const> columns, size_t row_count, char* rows,
                     size_t row_bytes);

}  // namespace edl
