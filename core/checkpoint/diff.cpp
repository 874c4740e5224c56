// Compares two stored models: their dense tensors, and the rows of their embedding tables by id.
#include "core/checkpoint/diff.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>

#include "core/checkpoint/sorted_rows.h"

namespace edl {
namespace {

/// Counts the groups of `width` numbers that differ. A group is a row of an embedding table, or one
/// number of a dense tensor.
void count_changes(std::span<const float> first, std::span<const float> second, size_t width,
                   Difference& difference) {
  for (size_t start = 0; start < first.size(); start += width) {
    bool changed = false;
    for (size_t i = start; i < start + width; ++i) {
      if (std::bit_cast<uint32_t>(first[i]) == std::bit_cast<uint32_t>(second[i])) continue;
      changed = true;
      const double change = std::abs(static_cast<double>(first[i]) - second[i]);
      if (std::isnan(change) || change > difference.largest_change) {
        difference.largest_change = change;
      }
    }
    ++difference.common_count;
    if (changed) ++difference.changed_count;
  }
}

Difference diff_tensor(StoredModel& first, StoredModel& second, const std::string& name) {
  const TensorEntry* left = first.find_tensor(name);
  const TensorEntry* right = second.find_tensor(name);
  Difference difference{.name = name};
  if (left != nullptr) difference.first_shape = left->shape;
  if (right != nullptr) difference.second_shape = right->shape;
  if (left == nullptr || right == nullptr || left->shape != right->shape) return difference;

  difference.is_comparable = true;
  count_changes(first.read_tensor(*left), second.read_tensor(*right), /*width=*/1, difference);
  return difference;
}

Difference diff_table(StoredModel& first, StoredModel& second, const std::string& name) {
  const StoredTable* left = first.find_table(name);
  const StoredTable* right = second.find_table(name);
  Difference difference{.name = name, .is_table = true};
  if (left != nullptr) difference.first_shape = {left->rows, left->dim};
  if (right != nullptr) difference.second_shape = {right->rows, right->dim};
  if (left == nullptr || right == nullptr || left->dim != right->dim) return difference;

  difference.is_comparable = true;
  std::vector<uint64_t> common;
  std::ranges::set_intersection(sorted_ids(first, *left), sorted_ids(second, *right),
                                std::back_inserter(common));
  for (const auto ids : split_ids_into_chunks(common, left->dim, default_chunk_bytes)) {
    count_changes(weights_of_ids(first, *left, ids), weights_of_ids(second, *right, ids), left->dim,
                  difference);
  }
  return difference;
}

bool is_no_difference(const Difference& difference) {
  if (!difference.is_comparable || difference.changed_count > 0) return false;
  const Shape shape = difference.first_shape.value_or(Shape{});
  return shape == difference.second_shape &&
         (!difference.is_table || difference.common_count == shape.front());
}

}  // namespace

std::vector<Difference> diff_models(StoredModel& first, StoredModel& second) {
  std::vector<Difference> all;
  for (const TensorEntry& tensor : first.tensors()) {
    all.push_back(diff_tensor(first, second, tensor.name));
  }
  for (const TensorEntry& tensor : second.tensors()) {
    if (first.find_tensor(tensor.name) != nullptr) continue;
    all.push_back(diff_tensor(first, second, tensor.name));
  }
  for (const StoredTable& table : first.tables()) {
    all.push_back(diff_table(first, second, table.name));
  }
  for (const StoredTable& table : second.tables()) {
    if (first.find_table(table.name) != nullptr) continue;
    all.push_back(diff_table(first, second, table.name));
  }
  std::erase_if(all, is_no_difference);
  return all;
}

}  // namespace edl
