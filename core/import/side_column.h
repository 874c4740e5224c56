// One column of the files, read apart from the features. So it may be any column, and splitting or
// slicing by it changes nothing in the store of the records.
#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "core/features/features.h"
#include "core/import/sources.h"
#include "core/store/prepare_context.h"
#include "core/store/store.h"

namespace edl {

struct SideColumnRequest {
  std::string name;
  std::string key;           // The job key that names the column. Empty for a command's option.
  bool wants_order = false;  // Whether the values are also read as numbers or times.
};

struct SideColumn {
  enum class Order : uint8_t { none, numbers, times };

  struct Cell {
    std::string_view text;  // Trimmed, and valid as long as the column is.
    double order = NAN;     // The number, or the seconds since 1970. NaN if it is neither.
  };

  std::string title;
  Order order = Order::none;  // Set when nearly all values are numbers, or times.
  std::string first_stray;    // A value that is not missing, and is no number or time.
  std::unique_ptr<Store> store;

  /// `number` counts the records of the files, as in the store of their features.
  [[nodiscard]] Cell cell(int64_t number) const;
};

/// Reads the files as they were read for `features`. Throws a UserError if they lack the column.
SideColumn read_side_column(const SideColumnRequest& request, const SourceList& sources,
                            const Features::Parts& features, const DataOptions& options,
                            const PrepareContext& context);

}  // namespace edl
