#include "core/base/diagnostic_json.h"

#include <optional>

#include <nlohmann/json.hpp>

namespace edl {

Json diagnostic_json(const Diagnostic& diagnostic) {
  Json object = {{"code", diagnostic.code}, {"message", diagnostic.message}};
  if (!diagnostic.hint.empty()) object["hint"] = diagnostic.hint;
  if (!diagnostic.key.empty()) object["key"] = diagnostic.key;
  if (const std::optional<Place>& place = diagnostic.place) {
    object["file"] = place->file;
    if (place->line > 0) object["line"] = place->line;
    if (place->line > 0 && place->column > 0) object["column"] = place->column;
  }
  return object;
}

}  // namespace edl
