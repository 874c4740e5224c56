#pragma once

#include "core/base/error.h"
#include "core/base/json.h"

namespace edl {

/// The `error` object of `--json`, and of a server's answers.
Json diagnostic_json(const Diagnostic& diagnostic);

}  // namespace edl
