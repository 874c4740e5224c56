// Reads and buffers the binary form of imported records. A sparse record stores only "runs" of
// consecutive columns that are present. Each run is prefixed with its size in bytes, and an
// AbsentColumns between two runs describes the columns left out. A cursor's `rest_` is the unread
// bytes of the record or of its current run, and `later_bytes_` counts the bytes after those.
#include "core/store/record.h"

namespace edl {

void RecordBytes::grow(size_t size) { buffer_.resize(2 * (size_ + size)); }

bool RecordCursor::take_is_missing(const Column& column) {
  bool is_missing = true;
  if (column.kind == Column::Kind::number) {
    for (int64_t i = 0; i < column.width; ++i) is_missing &= std::isnan(take_number(column));
  } else if (column.kind == Column::Kind::indices) {
    take_indices(
        [&](uint32_t /*position*/, uint64_t /*index*/, float /*weight*/) { is_missing = false; });
  } else if (column.kind == Column::Kind::image) {
    skip(column);
    is_missing = false;
  } else {
    take_ids(column.is_list, [&](uint64_t id) { is_missing &= id == no_id; });
  }
  return is_missing;
}

void RecordCursor::start_run() {
  const std::string_view run = take_text();
  later_bytes_ = rest_.size();
  rest_ = run;
}

// Skips left-out columns that would have taken `size` bytes. After them, the next run begins.
void RecordCursor::pass_absent_bytes(size_t size) {
  if (!rest_.empty() || later_bytes_ == 0) refuse_damaged_store();
  RecordCursor next = cursor_after_run();
  const auto absent = next.take<AbsentColumns>();
  if (size > absent.bytes - passed_absent_bytes_) refuse_damaged_store();
  passed_absent_bytes_ += size;
  if (passed_absent_bytes_ < absent.bytes) return;
  next.start_run();
  *this = next;
}

}  // namespace edl
