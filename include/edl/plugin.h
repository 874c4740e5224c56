// include/edl: the plug-in API, which is installed for users. It includes only the standard
// library.
//
// The header that a plug-in includes. A plug-in is a shared library with one entry point:
//
//   EDL_PLUGIN(registry) {
//     registry.add_loss("hinge", hinge);
//   }
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "hooks.h"
#include "layer.h"
#include "model.h"

namespace edl {

/// A name that is taken is an error. So is any exception that a plug-in's code lets out.
class Registry {
 public:
  virtual ~Registry() = default;

  virtual void add_model(ModelType model) = 0;
  virtual void add_layer(LayerType layer) = 0;
  virtual void add_loss(const std::string& name, Loss loss) = 0;
  virtual void add_metric(const std::string& name, SummedMetric metric) = 0;

  /// For `data.transform`. Runs on workers, and must be a pure function of the minibatch.
  virtual void add_transform(const std::string& name,
                             std::function<void(MinibatchEditor&)> transform) = 0;
  /// For `predict.processor`.
  virtual void add_processor(const std::string& name,
                             std::function<std::unique_ptr<PredictionSink>()> make) = 0;
  /// Runs on the master after each epoch and each evaluation. Returning false ends training.
  virtual void add_callback(std::function<bool(const TrainingMoment&)> callback) = 0;
};

}  // namespace edl

// The standard library's types cross the boundary, so their layout is part of a build's name.
// The CMake target `edl::plugin` defines EDL_API_ID.
#if defined(_GLIBCXX_USE_CXX11_ABI) && _GLIBCXX_USE_CXX11_ABI && !defined(_GLIBCXX_DEBUG)
#define EDL_PLUGIN_BUILD EDL_API_ID
#else
#define EDL_PLUGIN_BUILD EDL_API_ID " with another C++ library"
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): `registry` is the name of a parameter.
#define EDL_PLUGIN(registry)                                                 \
  extern "C" [[gnu::visibility("default")]] const char* edl_plugin_build() { \
    return EDL_PLUGIN_BUILD;                                                 \
  }                                                                          \
  extern "C" [[gnu::visibility("default")]] void edl_plugin_register(::edl::Registry& registry)
// NOLINTEND(bugprone-macro-parentheses)
