// core/zoo: the models that a job can name: built in, written in TOML or added by plug-ins. It
// reads the files that the job key `model.zoo` names, and builds graphs from layers.
#pragma once

#include <string>
#include <vector>

#include "core/layers/layers.h"
#include "core/plugins/plugin_loader.h"
#include "core/zoo/model_template.h"

namespace edl {

/// The models, layers, losses and hooks (such as metrics and callbacks) that a job can name: built
/// in, or from `model.zoo`.
class Zoo {
 public:
  /// Loads the plug-ins at `path`, which is a file, a folder or empty. TOML model files are read
  /// only on demand. Throws a UserError. `may_be_gone` accepts a `path` whose files have been
  /// removed, since a model whose graph comes from a checkpoint may no longer need them.
  explicit Zoo(const std::string& path, bool may_be_gone = false);

  /// A user's model hides a built-in model of the same name. Throws a UserError.
  [[nodiscard]] ModelTemplate find(const std::string& name) const;
  /// The user's models, and then the built-in ones.
  [[nodiscard]] std::vector<ModelTemplate> all() const;

  [[nodiscard]] const Extensions& extensions() const { return extensions_; }

 private:
  /// The plug-ins' models, and then the built-in ones.
  [[nodiscard]] std::vector<ModelTemplate> plugin_and_built_in_models() const;

  Extensions extensions_{.layers = built_in_layers(), .losses = built_in_losses()};
  std::vector<std::string> graph_files_;  // The paths of the TOML model files.
};

}  // namespace edl
