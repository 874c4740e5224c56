// Finds the columns that a job names.
#pragma once

#include <string>
#include <vector>

#include "core/formats/column_names.h"

namespace edl {

std::vector<std::string> resolve_columns(std::vector<std::string> names,
                                         const std::vector<std::string>& header);

}  // namespace edl
