// The table of optimizers. Each is one file that defines its settings, and one row.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "core/config/keys.h"
#include "core/optim/named_table.h"
#include "core/optim/optimizer.h"

namespace edl {

/// An optimizer's own keys, which start at their defaults.
class OptimizerSettings {
 public:
  virtual ~OptimizerSettings() = default;

  virtual void declare(config::Keys& keys) = 0;
  /// Refuses values that are each in range, but do not go together.
  virtual void check(const TableReader& /*reader*/) const {}
  [[nodiscard]] virtual std::shared_ptr<const Optimizer> make(float weight_decay) const = 0;
};

struct OptimizerKind {
  std::string_view name;
  std::unique_ptr<OptimizerSettings> (*settings)() = nullptr;
  double learning_rate = 0;  // The defaults of the keys that all optimizers take.
  double weight_decay = 0;
};

std::span<const OptimizerKind> optimizer_kinds();

/// The least `eps`. Anything much smaller is 0 as a float, and a zero gradient then gives 0 / 0.
inline constexpr double least_eps = 1e-30;
/// The bound of keys that have no natural one, so that they stay finite as floats.
inline constexpr double largest_setting = 1e9;

std::unique_ptr<OptimizerSettings> sgd_settings();
std::unique_ptr<OptimizerSettings> adam_settings();
std::unique_ptr<OptimizerSettings> adamw_settings();
std::unique_ptr<OptimizerSettings> adagrad_settings();
std::unique_ptr<OptimizerSettings> rmsprop_settings();
std::unique_ptr<OptimizerSettings> ftrl_settings();

}  // namespace edl
