// The list of optimizers. A new optimizer needs a file with its settings, and a row in kinds.cpp.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "core/config/keys.h"
#include "core/optim/optimizer.h"
#include "core/optim/section_reader.h"

namespace edl {

/// The job keys that are specific to one optimizer. A new object holds their defaults.
struct OptimizerSettings {
  float weight_decay = 0;  // Common to all optimizers, so `declare` does not declare it.

  virtual ~OptimizerSettings() = default;

  virtual void declare(config::Keys& keys) = 0;
  /// Reports values that are each in range, but conflict with each other.
  virtual void check(const SectionReader& /*reader*/) const {}
  [[nodiscard]] virtual std::shared_ptr<const Optimizer> make() const = 0;
};

struct OptimizerKind {
  std::string_view name;
  std::unique_ptr<OptimizerSettings> (*make_settings)() = nullptr;
  double learning_rate = 0;  // The defaults of `learning_rate` and `weight_decay`.
  double weight_decay = 0;
};

std::span<const OptimizerKind> optimizer_kinds();

/// The least allowed value of an optimizer's key `eps`. Anything much smaller is 0 as a float, and
/// a zero gradient then gives 0 / 0.
inline constexpr double least_eps = 1e-30;
/// The upper bound of keys that have no natural bound, so that they stay finite as floats.
inline constexpr double largest_setting = 1e9;

/// Declares a key that runs from 0 to `largest_setting`.
inline config::Key& add_nonnegative_key(config::Keys& keys, const char* name, double& field,
                                        const char* help) {
  return keys.add(name, field, help).at_least(0).at_most(largest_setting);
}

std::unique_ptr<OptimizerSettings> sgd_settings();
std::unique_ptr<OptimizerSettings> adam_settings();
std::unique_ptr<OptimizerSettings> adamw_settings();
std::unique_ptr<OptimizerSettings> adagrad_settings();
std::unique_ptr<OptimizerSettings> rmsprop_settings();
std::unique_ptr<OptimizerSettings> ftrl_settings();

}  // namespace edl
