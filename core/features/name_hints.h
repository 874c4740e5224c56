// What a column's name says of the numbers in it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/schema/schema.h"

namespace edl {

enum class NameHint : uint8_t {
  none,
  id,         // `user_id`, `itemId`, `zip`, `store`: the numbers name things.
  serial,     // `row`, `case_number`: they name things if none recurs.
  anonymous,  // `C14`, as click logs call their categories.
  timestamp,  // `timestamp`, `created_at`
  quantity,   // `price`, `wait_minutes`: they measure something, even with leading zeros.
  axis,       // `x`, `year`, `age`: counting up by one, they still measure something.
};

NameHint hint_of_name(std::string_view title);

/// Whether the name is that of a measure, a count, a rating or a time.
bool names_a_number(std::string_view title);

/// For a label of whole numbers: `regression` or `multiclass`, if its name tells.
std::optional<Task> task_of_name(std::string_view title);

}  // namespace edl
