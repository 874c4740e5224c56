// Which columns of each record an import of the data files keeps, and how it checks them.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/features/features.h"
#include "core/formats/reader.h"
#include "core/store/read_options.h"

namespace edl {

struct LayoutColumn {
  /// A `key` column identifies a record, and is copied into the predictions.
  enum class Role : uint8_t { key, input, weight, label };

  Column column;
  Role role = Role::input;
  bool optional = false;        // Whether a file may lack it.
  bool has_fill_value = false;  // Whether the job gives a category or id for missing values.
  /// Whether the job leaves its type unset, so the import gathers statistics to infer it from.
  bool type_is_inferred = false;
  int64_t max_distinct = 0;          // How many of its distinct values its statistics keep.
  std::string task_name;             // For a label: the NAME in the job's [task.NAME], or empty.
  std::vector<std::string> classes;  // For a label: the allowed classes. Empty allows any.

  bool operator==(const LayoutColumn&) const = default;
};

struct Layout {
  std::vector<LayoutColumn> columns;       // Ordered by `LayoutColumn::Role`.
  bool profiles_all_columns = false;       // Whether columns outside the layout get statistics too.
  std::set<std::string> possible_row_ids;  // Columns that may be row ids: duplicates are counted.
  ImageSize raw_image_size;                // The size of images stored as raw pixel bytes.

  bool operator==(const Layout&) const = default;
};

/// `use` is training, evaluation or prediction. `keys` are the columns to copy into predictions.
Layout layout_for(const Features::Spec& features, ReadOptions::Use use,
                  const std::vector<std::string>& keys);

}  // namespace edl
