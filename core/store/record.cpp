#include "core/store/record.h"

namespace edl {

void RecordCursor::start_run() {
  const std::string_view run = take_text();
  later_bytes_ = rest_.size();
  rest_ = run;
}

void RecordCursor::pass_absent_bytes(size_t size) {
  if (!rest_.empty() || later_bytes_ == 0) refuse_damaged_store();
  RecordCursor next = later();
  const auto absent = next.take<AbsentColumns>();
  if (size > absent.bytes - passed_absent_bytes_) refuse_damaged_store();
  passed_absent_bytes_ += size;
  if (passed_absent_bytes_ < absent.bytes) return;
  next.start_run();
  *this = next;
}

}  // namespace edl
