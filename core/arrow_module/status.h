// core/arrow_module: the shared library that implements the interfaces of core/arrow, and the only
// folder that includes Apache Arrow. It is not linked with the rest of edl, so of edl's code it may
// use only what is defined entirely in headers.
#pragma once

#include <utility>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

/// Starts the definition of an exported function, which edl looks up by name at run time.
#define EDL_ARROW_ENTRY extern "C" [[gnu::visibility("default")]]

namespace edl {

/// Throws an IoError with Arrow's message, unless `status` is OK.
void check(const arrow::Status& status);

/// The C library's allocator. Arrow's own would keep freed memory, and hide it from the sanitizers.
arrow::MemoryPool* memory_pool();

template <typename T>
T value_of(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace edl
