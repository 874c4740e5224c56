// Forward-declares the JSON type. A file that uses its members includes <nlohmann/json.hpp>.
#pragma once

#include <optional>

#include <nlohmann/json_fwd.hpp>

namespace edl {

using Json = nlohmann::ordered_json;

/// The value as JSON, or null. `Result` lets this template compile while `Json` is incomplete.
template <typename Value, typename Result = Json>
Result or_null(const std::optional<Value>& value) {
  return value ? Result(*value) : Result();
}

}  // namespace edl
