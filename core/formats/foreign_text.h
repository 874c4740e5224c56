// The text formats of other learners, which would pass for tables of words.
#pragma once

#include <string>
#include <string_view>

namespace edl {

/// Throws a UserError that names the format if `start` is that of a libffm or Vowpal Wabbit file.
void refuse_foreign_text(const std::string& path, std::string_view start);

}  // namespace edl
