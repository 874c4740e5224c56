// core/arrow: what edl asks of Apache Arrow, as interfaces without Arrow's types. core/arrow_module
// implements them in a shared library, the module, which a process loads on first use.
#pragma once

#include <string_view>

namespace edl {

/// The address of a function that the module defines with EDL_ARROW_ENTRY. Throws a UserError when
/// the module cannot be loaded. `need` tells the user what needed it, such as "reading Parquet".
void* arrow_entry(const char* name, std::string_view need);

/// Calls the module's function named `entry`, which returns an `Interface*`.
template <typename Interface>
Interface& arrow_interface(const char* entry, std::string_view need) {
  return *reinterpret_cast<Interface* (*)()>(arrow_entry(entry, need))();
}

}  // namespace edl
