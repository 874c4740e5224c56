#include "core/base/json_text.h"

#include <nlohmann/json.hpp>

namespace edl {

bool nests_too_deeply(std::string_view json) {
  constexpr int max_depth = 16;
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < json.size() && depth >= 0 && depth <= max_depth; ++i) {
    const char letter = json[i];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (letter == '\\') ++i;
    } else if (letter == '[' || letter == '{') {
      ++depth;
    } else if (letter == ']' || letter == '}') {
      --depth;
    }
  }
  return depth > max_depth;
}

// Gives an empty object for text that is no JSON object, or that nests too deeply.
Json parse_object(std::string_view json) {
  Json parsed =
      nests_too_deeply(json) ? Json() : Json::parse(json, nullptr, /*allow_exceptions=*/false);
  return parsed.is_object() ? parsed : Json::object();
}

}  // namespace edl
