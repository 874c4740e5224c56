// core/plugins: loads shared libraries, and adapts what they add to the engine's interfaces. Only
// this folder calls a plug-in's code directly.
#pragma once

#include <string>
#include <vector>

#include "core/graph/layer_kind.h"
#include "core/graph/losses.h"
#include "core/schema/hooks.h"
#include "include/edl/model.h"

namespace edl {

/// The lists that plug-ins add to. A list may start with the built-in entries, whose names a
/// plug-in then cannot use.
struct Extensions {
  std::vector<ModelType> models;
  std::vector<LayerKind> layers;
  std::vector<LossKind> losses;
  Hooks hooks;  // Metrics, minibatch transforms, prediction processors and training callbacks.
};

/// Loads the shared library at `path` and adds its entries to `extensions`. The library is never
/// unloaded. Throws a UserError.
void load_plugin(const std::string& path, Extensions& extensions);

}  // namespace edl
