#pragma once

#include <string>

#include "core/schema/schema.h"

namespace edl {

/// As a graph's [data] and the layers' `tower` spell it.
inline std::string tower_name(Tower tower) {
  if (tower == Tower::none) return "none";
  return tower == Tower::query ? "query" : "item";
}

/// The input of a graph that holds the tower's numbers.
inline std::string numeric_input_of(Tower tower) { return tower_name(tower) + "_numeric"; }

}  // namespace edl
