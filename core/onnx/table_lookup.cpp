// Exports an embedding table to ONNX: its rows in the order of their ids, then a row of zeros for
// unknown ids. An id's row is found by a `LabelEncoder`, or by a binary search if the model keeps
// its large tensors in an external data file. `keys_` are the rows' ids. Strings, such as `rows_`
// and `stored_keys_`, are names of tensors in the ONNX graph. `apply` adds a node to the graph.
#include "core/onnx/table_lookup.h"

#include <algorithm>
#include <numeric>

#include "core/checkpoint/sorted_rows.h"

namespace edl {

OnnxTable::OnnxTable(OnnxWriter& onnx, StoredModel& stored, const StoredTable& table)
    : onnx_(onnx), keys_(sorted_ids(stored, table)) {
  row_count_ = std::ssize(keys_);
  // The binary search compares ids as int64, so ids from 2^63 up are negative and must come first.
  const auto first_negative =
      onnx.has_data_file() ? std::ranges::lower_bound(keys_, uint64_t{1} << 63U) : keys_.end();
  const auto write_rows = [&](const OnnxWriter::PutBytes& put) {
    for (const auto half :
         {std::span(first_negative, keys_.end()), std::span(keys_.begin(), first_negative)}) {
      for (const auto ids : split_ids_into_chunks(half, table.dim, default_chunk_bytes)) {
        const std::vector<float> weights = weights_of_ids(stored, table, ids);
        put(std::as_bytes(std::span(weights)));
      }
    }
    put(std::vector<std::byte>(table.dim * sizeof(float)));
  };
  rows_ = onnx.weights(table.name + ".weight", OnnxType::float32, {row_count_ + 1, table.dim},
                       write_rows);
  std::ranges::rotate(keys_, first_negative);
  if (keys_.empty()) keys_.push_back(0);  // Neither kind of lookup works without any id.
  if (!onnx.has_data_file()) return;
  stored_keys_ = onnx.weights(table.name + ".ids", OnnxType::int64, {std::ssize(keys_)},
                              [&](const auto& put) { put(std::as_bytes(std::span(keys_))); });
  keys_ = std::vector<uint64_t>();
}

std::string OnnxTable::rows_of(const std::string& ids) {
  return onnx_.apply("Gather", {rows_, stored_keys_.empty() ? row_numbers_by_encoder(ids)
                                                            : row_numbers_by_search(ids)});
}

std::string OnnxTable::row_numbers_by_encoder(const std::string& ids) {
  std::vector<int64_t> numbers(keys_.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  OnnxAttributes attributes;
  attributes.emplace_back("keys_int64s", std::vector<int64_t>(keys_.begin(), keys_.end()));
  attributes.emplace_back("values_int64s", std::move(numbers));
  attributes.emplace_back("default_int64", row_count_);
  return onnx_.apply("LabelEncoder", {ids}, attributes);
}

// An unrolled binary search. `LabelEncoder` would need its keys inside the model's own file.
std::string OnnxTable::row_numbers_by_search(const std::string& ids) {
  std::string first = onnx_.integer(0);  // The first row that may still have the id.
  for (int64_t count = row_count_; count > 1; count -= count / 2) {
    const std::string middle = onnx_.apply("Add", {first, onnx_.integer(count / 2)});
    const std::string key = onnx_.apply("Gather", {stored_keys_, middle});
    first = onnx_.apply("Where", {onnx_.apply("Less", {ids, key}), first, middle});
  }
  const std::string key = onnx_.apply("Gather", {stored_keys_, first});
  return onnx_.apply("Where", {onnx_.apply("Equal", {ids, key}), first, onnx_.integer(row_count_)});
}

}  // namespace edl
