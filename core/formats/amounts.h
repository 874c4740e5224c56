// Numbers as people and spreadsheets write them.
#pragma once

#include <optional>
#include <string_view>

#include "core/formats/values.h"

namespace edl {

struct Amount {
  double number = 0;      // As written: `12%` is 12.
  bool has_unit = false;  // A currency sign or a percent sign.
};

/// Reads trimmed text: `$1,200.50`, `1 200,50 €`, `-$3`, `($3.00)`, `$5.6M`, `12%` or `1'200`.
/// `style` says which of `.` and `,` is the file's decimal mark.
std::optional<Amount> parse_amount(std::string_view text, NumberStyle style);

}  // namespace edl
