// Wraps a plug-in's transforms and processors in the project's internal interfaces.
#pragma once

#include <functional>
#include <memory>

#include "core/plugins/plugin_guard.h"
#include "core/schema/hooks.h"

namespace edl {

std::function<void(Minibatch&)> adapt_transform(std::function<void(MinibatchEditor&)> transform,
                                                const PluginGuard& guard);

std::unique_ptr<PredictionSink> adapt_processor(std::unique_ptr<PredictionSink> sink,
                                                const PluginGuard& guard);

}  // namespace edl
