#pragma once

#include <string>

#include "core/schema/schema.h"

namespace edl {

/// The name of a side of a two-tower retrieval model, as a model's TOML file spells it in [data]
/// and in a layer's `tower` setting.
inline std::string tower_name(Tower tower) {
  if (tower == Tower::none) return "none";
  return tower == Tower::query ? "query" : "item";
}

/// The name of the model input that holds the tower's numeric features.
inline std::string numeric_input_of(Tower tower) { return tower_name(tower) + "_numeric"; }

}  // namespace edl
