// Guesses from a column's name what its numbers mean. A `title` is the name as the file spells it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/schema/schema.h"

namespace edl {

enum class NameHint : uint8_t {
  none,
  id,         // `user_id`, `itemId`, `zip`, `store`: the numbers are identifiers.
  serial,     // `row`, `case_number`: the numbers are identifiers if none repeats.
  anonymous,  // `C14`: an anonymised categorical column, as in click logs.
  timestamp,  // `timestamp`, `created_at`
  quantity,   // `price`, `wait_minutes`: measurements, even if written with leading zeros.
  axis,       // `x`, `year`, `age`: coordinates in space or time, even if they count up by one.
};

NameHint hint_of_name(std::string_view title);

/// Whether the name is that of a measure, a count, a rating or a time.
bool names_a_number(std::string_view title);

/// The task, `regression` or `multiclass`, that the name of a whole-number label column suggests.
std::optional<Task> task_suggested_by_name(std::string_view title);

}  // namespace edl
