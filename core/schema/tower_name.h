#pragma once

#include <string>

#include "core/schema/schema.h"

namespace edl {

/// As a graph's [data] and the layers' `tower` spell it.
inline std::string tower_name(Tower tower) {
  if (tower == Tower::none) return "none";
  return tower == Tower::query ? "query" : "item";
}

}  // namespace edl
