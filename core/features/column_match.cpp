#include "core/features/column_match.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/formats/values.h"

namespace edl {

std::string resolve_column(const std::string& name, const std::vector<std::string>& header) {
  std::string key = column_key(name);
  const std::optional<uint64_t> position = parse_index(key);
  if (!position || *position >= header.size() ||
      std::ranges::any_of(header,
                          [&](const std::string& title) { return column_key(title) == key; })) {
    return key;
  }
  return column_key(header[*position]);
}

std::vector<std::string> resolve_columns(std::vector<std::string> names,
                                         const std::vector<std::string>& header) {
  for (std::string& name : names) name = resolve_column(name, header);
  return names;
}

bool matches_column(const std::string& pattern, const std::string& key) {
  return pattern.find_first_of("*?[") != std::string::npos &&
         matches_glob(column_key(pattern), key);
}

}  // namespace edl
