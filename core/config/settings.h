// `key=value` written on one line, as in `--set` and `model.params`. A value is TOML, or else a
// bare string. Mistakes are thrown as UserError.
#pragma once

#include <string>
#include <string_view>

#include "core/config/node.h"

namespace edl::config {

/// Sets a dotted key of `table`. `origin` names the setting's source in later messages, and
/// `folder` is what a path in it is relative to.
void apply_setting(Node& table, std::string_view setting, const std::string& origin,
                   const std::string& folder);

/// Parses a string of pairs, split at `;` or `,` outside quotes and brackets, into a table whose
/// entries have the string's place. A table is returned as it is.
Node parse_pairs(const Node& pairs);

}  // namespace edl::config
