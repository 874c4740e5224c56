// Spreadsheets and reports end a table with a row of totals, which must not be read as a record.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/formats/csv_sample.h"

namespace edl {

/// A quick test of whether a line of UTF-8 contains `Total` or a like word.
bool may_be_totals_line(std::string_view text);

/// Whether a table's last row, the `fields` on `line`, holds totals. `records` are sampled from the
/// table's top, and may include that line. A firm may be called Total, so the row's amounts must
/// look like sums too. `style` is the file's number format, such as its decimal mark.
bool is_totals_row(std::span<const std::string_view> fields, int64_t line,
                   std::span<const SampleRow> records, NumberStyle style);

}  // namespace edl
