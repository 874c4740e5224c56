// core/zoo: the models that a job can name: built in, written in TOML or added by plug-ins. It
// reads the files of `model.zoo`, and builds graphs from layers.
#pragma once

#include <string>
#include <vector>

#include "core/layers/layers.h"
#include "core/plugins/plugin_loader.h"
#include "core/zoo/model_template.h"

namespace edl {

/// All that a job can name: what is built in, and what `model.zoo` adds.
class Zoo {
 public:
  /// Loads the plug-ins at `path`, a file or a folder, or nothing if it is empty. Graph files are
  /// read only when they are asked for. Throws a UserError.
  explicit Zoo(const std::string& path, bool may_be_gone = false);

  /// The user's models come before built-in ones of the same name. Throws a UserError.
  [[nodiscard]] ModelTemplate find(const std::string& name) const;
  /// The user's models, and then the built-in ones.
  [[nodiscard]] std::vector<ModelTemplate> all() const;

  [[nodiscard]] const Extensions& extensions() const { return extensions_; }

 private:
  /// The plug-ins' models, and then the built-in ones.
  [[nodiscard]] std::vector<ModelTemplate> compiled_models() const;

  Extensions extensions_{.layers = built_in_layers(), .losses = built_in_losses()};
  std::vector<std::string> graph_files_;
};

}  // namespace edl
