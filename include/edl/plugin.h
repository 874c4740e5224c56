// include/edl: the plug-in API, which is installed for users. It includes only the standard
// library.
//
// A plug-in is a shared library that includes this header, and has one entry point:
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

/// A plug-in registers its models, layers and other extensions here. A name that is already taken
/// is an error, as is any exception that escapes a plug-in's code.
class Registry {
 public:
  virtual ~Registry() = default;

  virtual void add_model(ModelType model) = 0;
  virtual void add_layer(LayerType layer) = 0;
  virtual void add_loss(const std::string& name, Loss loss) = 0;
  virtual void add_metric(const std::string& name, SummedMetric metric) = 0;

  /// Adds a pure function that a job can name in `data.transform`. It runs on workers.
  virtual void add_transform(const std::string& name,
                             std::function<void(MinibatchEditor&)> transform) = 0;
  /// Adds a consumer of predictions that a job can name in `predict.processor`.
  virtual void add_processor(const std::string& name,
                             std::function<std::unique_ptr<PredictionSink>()> make) = 0;
  /// `callback` runs on the master after each epoch and evaluation. Returning false ends training.
  virtual void add_callback(std::function<bool(const TrainingMoment&)> callback) = 0;
};

}  // namespace edl

// Standard library types pass between edl and a plug-in, so EDL_PLUGIN_BUILD, the id that edl
// checks when it loads a plug-in, covers their ABI. The CMake target `edl::plugin` defines
// EDL_API_ID as edl's version and a hash of these headers.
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
