// `key=value` written on one line, as in `--set` and `model.params`. A value is TOML, or else a
// bare string. Mistakes are thrown as UserError.
#pragma once

#include <string>
#include <string_view>

#include "core/config/node.h"

namespace edl::config {

/// Applies one `dotted.key=value` setting to the TOML `table`. `origin` names the setting's source
/// in later messages. A path in the value is relative to `folder`.
void apply_setting(Node& table, std::string_view setting, const std::string& origin,
                   const std::string& folder);

/// Parses a string of `key=value` pairs, split at `;` or `,` outside quotes and brackets, into a
/// table whose entries have the string's source location. If `pairs` is a table, returns it as is.
Node parse_pairs(const Node& pairs);

}  // namespace edl::config
