#include "core/formats/json_syntax.h"

#include <fmt/core.h>
#include <rapidjson/error/en.h>

#include "core/base/text.h"

namespace edl {

std::string json_syntax_problem(const rapidjson::ParseResult& result) {
  std::string_view cause = rapidjson::GetParseError_En(result.Code());
  if (cause.ends_with('.')) cause.remove_suffix(1);
  return fmt::format("at byte {}: {}", result.Offset() + 1, lowercase(cause));
}

}  // namespace edl
