// A plug-in's parts in the form that the engine and the roles call.
#pragma once

#include <functional>
#include <memory>

#include "core/model/hooks.h"
#include "core/model/layer_kind.h"
#include "core/model/plugin_guard.h"

namespace edl {

LayerKind adapt_layer(const LayerType& layer, const PluginGuard& guard);

std::function<void(Minibatch&)> adapt_transform(std::function<void(MinibatchEditor&)> transform,
                                                const PluginGuard& guard);

std::unique_ptr<PredictionSink> adapt_processor(std::unique_ptr<PredictionSink> sink,
                                                const PluginGuard& guard);

}  // namespace edl
