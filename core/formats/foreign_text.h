// Detects the text formats of other machine-learning tools, which would otherwise be misread as
// data tables of words.
#pragma once

#include <string>
#include <string_view>

namespace edl {

/// Throws a UserError that names the format if `start`, the file's first bytes, looks like libffm
/// or Vowpal Wabbit data.
void refuse_foreign_text(const std::string& path, std::string_view start);

}  // namespace edl
