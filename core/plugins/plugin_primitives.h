// Wraps a plug-in's layers and losses as opaque operations (primitives) of the computation graph.
#pragma once

#include <string>

#include "core/graph/layer_kind.h"
#include "core/plugins/plugin_guard.h"
#include "include/edl/layer.h"

namespace edl {

/// `guard` turns whatever the plug-in throws into an error that names it.
LayerKind adapt_layer(const LayerType& layer, const PluginGuard& guard);
LossKind adapt_loss(const std::string& name, Loss loss);

}  // namespace edl
