#pragma once

#include "core/base/error.h"
#include "core/base/json.h"

namespace edl {

/// The `error` object in a command's `--json` output, and in the HTTP responses of `edl serve`.
Json diagnostic_json(const Diagnostic& diagnostic);

}  // namespace edl
