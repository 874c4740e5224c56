// What plug-ins add besides models, layers and losses, wrapped for edl's processes to call. When a
// plug-in's code fails, the call throws a UserError that names the plug-in.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/schema/minibatch.h"
#include "include/edl/hooks.h"

namespace edl {

struct Hooks {
  std::map<std::string, SummedMetric> metrics;
  std::map<std::string, std::function<void(Minibatch&)>> transforms;
  /// A processor runs on the master, and receives each record's predictions.
  std::map<std::string, std::function<std::unique_ptr<PredictionSink>()>> processors;
  /// Callbacks run on the master, and end training by returning false.
  std::vector<std::function<bool(const TrainingMoment&)>> callbacks;
};

}  // namespace edl
