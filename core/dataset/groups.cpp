// Reads the column that the job's `data.group` names, for metrics by group, and caches a list of
// each record's hashed group.
#include "core/dataset/groups.h"

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/formats/values.h"
#include "core/import/side_column.h"
#include "core/store/record_list.h"

namespace edl {

// Returns the cached list's name, its length, and any warnings.
Import import_groups(const SourceList& sources, const Features& features,
                     const DataOptions& options, const PrepareContext& context) {
  const std::string key = "data.group";
  // A side column is one read separately from the features.
  const SideColumn column = read_side_column({.name = options.group, .key = key}, sources,
                                             features.spec(), options, context);
  const MissingValues missing(options.missing_values);
  Import groups{.records = column.store->records()};
  RecordListWriter list(context.cache_folder);
  int64_t ungrouped = 0;
  for (int64_t number = 0; number < groups.records; ++number) {
    const std::string_view text = column.cell(number).text;
    const uint64_t group = missing.contains(text) ? no_id : category_id(text);
    ungrouped += group == no_id ? 1 : 0;
    list.add(static_cast<int64_t>(group));
  }
  const std::string subject = fmt::format("the column {} of `{}`", backticked(column.title), key);
  if (ungrouped == groups.records) {
    refuse_key(key, subject + " has no value in any record", "name another column");
  }
  if (ungrouped > 0) {
    groups.warnings.push_back(
        {.code = "suspect_data",
         .message = fmt::format("{} has no value in {}; metrics by group leave such records out",
                                subject, counted(ungrouped, "record")),
         .hint = "fill the cells in; if a word such as `NA` is a real group, state "
                 "`data.missing_values` without it",
         .key = key});
  }
  groups.store_name = list.publish();
  return groups;
}

// `listed_record` returns the list's integer at a position. Here that integer is a hashed group.
uint64_t group_of_record(const Store& list, int64_t number) {
  return static_cast<uint64_t>(listed_record(list, number));
}

}  // namespace edl
