// Tables whose `name` decides which other keys they take: an optimizer's and a schedule's.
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

/// Whether `upper` gives a name other than `lower`'s, which is `usual_name` when it gives none.
bool renames(const config::Node& lower, const config::Node& upper, std::string_view usual_name);

/// `upper` over `lower`, whose keys lapse when `upper` renames it.
config::Node overlay(const config::Node& lower, const config::Node& upper,
                     std::string_view usual_name);

struct TableReader {
  /// The names under which a table takes a key. Empty when all do, or none.
  using Owners = std::function<std::vector<std::string>(const std::string& key)>;

  const config::Node* table = nullptr;
  std::string where;  // Such as "optimizer.schedule".
  Problems* problems = nullptr;

  /// The table's name in lower case. Reports one that is not among `choices`, and returns nothing.
  [[nodiscard]] std::optional<std::string> name(std::string_view noun,
                                                const std::string& usual_name,
                                                const std::vector<std::string>& choices) const;

  /// False after any problem. A key that belongs under another name is reported as such.
  [[nodiscard]] bool read(const config::Keys& keys, const std::string& chosen,
                          const Owners& owners) const;

  /// Reports a problem at `key`.
  void refuse(const std::string& key, std::string message, std::string hint) const;
};

}  // namespace edl
