// core/arrow_module: the shared module that implements the interfaces of core/arrow, and the only
// folder that includes Apache Arrow. It is not linked with the rest of edl, so it may use only
// what edl's headers define in full.
#pragma once

#include <utility>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

/// Starts the definition of a function that `arrow_interface` looks up.
#define EDL_ARROW_ENTRY extern "C" [[gnu::visibility("default")]]

namespace edl {

/// Throws an IoError with Arrow's message, unless all went well.
void check(const arrow::Status& status);

/// The C library's allocator. Arrow's own would keep freed memory, and hide it from the sanitizers.
arrow::MemoryPool* memory_pool();

template <typename T>
T value_of(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace edl
