// A side column is one column of the data files, imported apart from the features so that the
// records can be grouped by it, for the validation split or for metrics per group. It may be any
// column, and using it does not change the cached store of the imported records.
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
  std::string key;           // The TOML key that names the column. Empty for a command's option.
  bool wants_order = false;  // Whether the values are also read as numbers or times.
};

struct SideColumn {
  enum class Order : uint8_t { none, numbers, times };

  struct Cell {
    std::string_view text;    // Trimmed, and valid as long as the column is.
    double sort_value = NAN;  // The number, or the seconds since 1970. NaN if it is neither.
  };

  std::string title;                 // The column's name as the file spells it.
  Order order = Order::none;         // Set when nearly all values are numbers, or times.
  std::string first_unparsed_value;  // The first value that is present but not a number or time.

  std::unique_ptr<Store> store;  // Holds this column's values.

  /// `number` is the record's index across all the files, as in the store of imported records.
  [[nodiscard]] Cell cell(int64_t number) const;
};

/// Parses the files as they were parsed for `features`. Throws a UserError if they lack the column.
SideColumn read_side_column(const SideColumnRequest& request, const SourceList& sources,
                            const Features::Spec& features, const DataOptions& options,
                            const PrepareContext& context);

}  // namespace edl
