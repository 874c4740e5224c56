// Reads the job's TOML tables for an optimizer or a learning-rate schedule. In such a table, the
// value of `name` decides which other keys are allowed.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/config/keys.h"
#include "core/config/node.h"

namespace edl {

/// Whether the overriding table `upper` sets a different `name` than the base table `lower`, whose
/// `name` defaults to `default_name`.
bool changes_name(const config::Node& lower, const config::Node& upper,
                  std::string_view default_name);

/// Merges two tables, with `upper` winning. If `upper` changes the name, `lower` is dropped.
config::Node overlay(const config::Node& lower, const config::Node& upper,
                     std::string_view default_name);

struct SectionReader {
  /// Returns the values of `name` that allow `key`. Empty if they all allow it, or if none does.
  using Owners = std::function<std::vector<std::string>(const std::string& key)>;

  const config::Node* table = nullptr;
  std::string where;  // The table's dotted path in the job, such as "optimizer.schedule".
  Problems* problems = nullptr;

  /// The table's `name` in lower case, by default `default_name`. A name outside `choices` is
  /// reported to `problems` as an unknown `noun`, and gives nullopt.
  [[nodiscard]] std::optional<std::string> name(std::string_view noun,
                                                const std::string& default_name,
                                                const std::vector<std::string>& choices) const;

  /// Reads `keys` from the table, whose `name` is `chosen`. Returns false after any error. A key
  /// that only other values of `name` allow gets an error that lists those values.
  [[nodiscard]] bool read(const config::Keys& keys, const std::string& chosen,
                          const Owners& owners) const;

  /// Adds an error about `key` to `problems`.
  void refuse(const std::string& key, std::string message, std::string hint) const;
};

}  // namespace edl
