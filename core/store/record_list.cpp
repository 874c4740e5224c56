// A list of integers, such as the indices of the data records in a train/validation split. It is
// kept on disk in a `Store`, each of whose own records holds a block of them.
#include "core/store/record_list.h"

namespace edl {
namespace {

/// Every block except the last holds this many numbers.
constexpr size_t list_block_numbers = 512;

}  // namespace

void RecordListWriter::add(int64_t number) {
  if (block_.size() == 0) block_.put(RecordForm::dense);  // A record starts with its format tag.
  block_.put(number);
  if (block_.size() > list_block_numbers * sizeof number) flush();
}

std::string RecordListWriter::publish() {
  if (block_.size() > 0) flush();
  return store_.publish();
}

void RecordListWriter::flush() {
  const uint64_t end = block_.size();
  store_.append(block_.view(), /*ends=*/{&end, 1});  // As one record.
  block_.cut_to(0);
}

int64_t listed_record(const Store& list, int64_t position) {
  RecordCursor block = list.record(position / static_cast<int64_t>(list_block_numbers));
  block.take_bytes(sizeof(RecordForm) + (position % list_block_numbers * sizeof(int64_t)));
  return block.take<int64_t>();
}

}  // namespace edl
