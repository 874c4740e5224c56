// Helpers for parsing JSON text from files, which may be damaged.
#pragma once

#include <string>
#include <string_view>

#include "core/base/json.h"

namespace edl {

// These concepts classify the C++ types of fields that are converted to and from JSON.
template <typename T>
concept JsonScalar = std::is_arithmetic_v<T> || std::is_same_v<T, std::string>;
template <typename T>
concept JsonList = !JsonScalar<T> && requires(T list) { list.emplace_back(); };
template <typename T>
concept JsonOptional = requires(T value) { value.has_value(); };

/// Whether JSON text nests deeper than any of our formats do. The parser has no such limit, and
/// would spend some fifty bytes of memory on each bracket.
bool nests_too_deeply(std::string_view json);

/// Returns an empty object for any text that is not a valid JSON object.
Json parse_object(std::string_view json);

}  // namespace edl
