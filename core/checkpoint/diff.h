// Where the weights of two stored models differ.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/checkpoint/stored_model.h"

namespace edl {

struct Difference {
  std::string name;
  bool is_table = false;  // An embedding table, as opposed to a dense tensor.
  /// A shape is unset if that model lacks the tensor or table. A table's shape is [rows, dim].
  std::optional<Shape> first_shape;
  std::optional<Shape> second_shape;

  /// False if a model lacks the tensor or table, or the tensor's shapes or table's dims differ.
  bool is_comparable = false;
  int64_t common_count = 0;   // The count of the tensor's numbers, or of the ids in both tables.
  int64_t changed_count = 0;  // How many of the `common_count` numbers or rows differ in any bit.
  double largest_change = 0;  // NaN if any change is NaN.
};

/// The tensors and tables that are not the same bit for bit. The optimizer's state is left out.
std::vector<Difference> diff_models(StoredModel& first, StoredModel& second);

}  // namespace edl
