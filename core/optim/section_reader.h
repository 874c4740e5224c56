// TOML tables whose `name` decides which other keys they take: an optimizer's and a schedule's.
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

/// Whether `upper` sets a `name` that differs from `lower`'s, which defaults to `usual_name`.
bool renames(const config::Node& lower, const config::Node& upper, std::string_view usual_name);

/// Merges two tables, with `upper` winning. If `upper` changes the name, `lower` is dropped.
config::Node overlay(const config::Node& lower, const config::Node& upper,
                     std::string_view usual_name);

struct SectionReader {
  /// Returns the names whose tables take `key`. Empty if every name takes it, or none does.
  using Owners = std::function<std::vector<std::string>(const std::string& key)>;

  const config::Node* table = nullptr;
  std::string where;  // Such as "optimizer.schedule".
  Problems* problems = nullptr;

  /// The table's name in lower case. A name outside `choices` is reported, and gives nothing.
  [[nodiscard]] std::optional<std::string> name(std::string_view noun,
                                                const std::string& usual_name,
                                                const std::vector<std::string>& choices) const;

  /// Returns false after any problem. A key that belongs to another name gets its own message.
  [[nodiscard]] bool read(const config::Keys& keys, const std::string& chosen,
                          const Owners& owners) const;

  void refuse(const std::string& key, std::string message, std::string hint) const;
};

}  // namespace edl
