#include "core/arrow_module/status.h"

#include "core/base/error.h"

namespace edl {

void check(const arrow::Status& status) {
  if (!status.ok()) throw IoError(status.message());
}

}  // namespace edl
