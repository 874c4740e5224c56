#pragma once

#include <string>

#include "core/base/json.h"

namespace edl::kubernetes {

/// A YAML document for people to read and edit, which Kubernetes reads as the same JSON. Throws
/// nlohmann's `type_error` for text that is not UTF-8.
std::string to_yaml(const Json& object);

}  // namespace edl::kubernetes
