#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/dataset/extra_passes.h"
#include "core/store/order.h"

namespace edl {

struct OpenRecords {
  std::shared_ptr<const Store> store;
  Selection selection;
  std::shared_ptr<const Store> slice_list;  // Record numbers, grouped by the `--by` column.
  std::shared_ptr<const Store> group_list;  // Null without `data.group`.
};

/// Where a data set's records are, and which of them are selected.
struct Locator {
  Selection selection;  // Its `list` of record numbers is null until `open_selection` opens it.

  bool synthetic = false;
  /// Mixed into the seed of generated records, so that training and scoring get different ones.
  /// The function that gives a generated record its label does not depend on it.
  int64_t synthetic_stream = 0;

  // A store that has left the cache is imported again from `paths`.
  std::string cache_folder;
  std::string store;
  std::vector<std::string> paths;
  std::string split_list;  // Names a cached list of training, then held-out records. May be empty.
  std::string group_list;  // Names a cached list of each record's group. May be empty.

  std::vector<ExtraPass> passes;  // What `edl evaluate` scores for `--by` and `--importance`.
  int64_t evaluated_records = 0;  // The passes draw on the first so many of the selection.
  std::string slice_column;       // The column of `--by`: each value's records are scored apart.
  std::string slice_list;         // Names a cached list of record numbers, slice after slice.

  /// `open_selection` and `open` give nothing when a store that they need is not in the cache.
  [[nodiscard]] std::optional<Selection> open_selection() const;
  [[nodiscard]] std::optional<OpenRecords> open() const;

  [[nodiscard]] std::string to_text() const;
  static Locator from_text(const std::string& text);
};

}  // namespace edl
