#include "core/features/column_match.h"

namespace edl {

std::vector<std::string> resolve_columns(std::vector<std::string> names,
                                         const std::vector<std::string>& header) {
  for (std::string& name : names) name = resolve_column(name, header);
  return names;
}

}  // namespace edl
