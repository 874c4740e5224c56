#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/dataset/extra_passes.h"
#include "core/store/order.h"

namespace edl {

/// A data set's open stores. A Store is a file in a disk cache that holds either imported records
/// or a list of record or group numbers.
struct OpenRecords {
  std::shared_ptr<const Store> store;
  Selection selection;
  std::shared_ptr<const Store> slice_list;  // Record numbers, grouped by `edl evaluate --by`.
  std::shared_ptr<const Store> group_list;  // Each record's group. Null without `data.group`.
};

/// Where a data set's records are, and which are selected: the held-out ones or the others. A group
/// is the records that share a value of the column `data.group`.
struct Locator {
  Selection selection;  // A split by a column also needs `split_list`: see `open_selection`.

  bool synthetic = false;
  /// Mixed into the seed of generated records, so that training and scoring get different ones.
  /// The function that gives a generated record its label does not depend on it.
  int64_t synthetic_seed_salt = 0;

  // `store` names the imported records in `cache_folder`. If they have been evicted, they are
  // imported again from the data files at `paths`.
  std::string cache_folder;
  std::string store;
  std::vector<std::string> paths;
  /// Names a cached list of record numbers: training records, then held-out ones. May be empty.
  std::string split_list;
  std::string group_list;  // Names a cached list of each record's group. May be empty.

  std::vector<ExtraPass> passes;  // Over the data, for `edl evaluate --by` and `--importance`.
  int64_t evaluated_records = 0;  // How many records are evaluated, from the selection's start.
  std::string slice_column;       // The column of `--by`: each value's records are scored apart.
  std::string slice_list;         // Names a cached list of record numbers, grouped by `--by` value.

  /// `open_selection` and `open` give nothing when a store that they need is not in the cache.
  [[nodiscard]] std::optional<Selection> open_selection() const;
  [[nodiscard]] std::optional<OpenRecords> open() const;

  [[nodiscard]] std::string to_text() const;
  static Locator from_text(const std::string& text);
};

}  // namespace edl
