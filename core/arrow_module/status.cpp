#include "core/arrow_module/status.h"

#include <arrow/memory_pool.h>

#include "core/base/error.h"

namespace edl {

void check(const arrow::Status& status) {
  if (!status.ok()) throw IoError(status.message());
}

arrow::MemoryPool* memory_pool() { return arrow::system_memory_pool(); }

}  // namespace edl
