#pragma once

#include <string>

#include "core/base/json.h"

namespace edl::kubernetes {

/// `object` as YAML that people can read and edit, and that Kubernetes parses unchanged. Throws
/// nlohmann's `type_error` for text that is not UTF-8.
std::string to_yaml(const Json& object);

}  // namespace edl::kubernetes
