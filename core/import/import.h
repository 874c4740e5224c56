// core/import: the pass over a job's data files that turns them into a store, a binary copy of the
// records in the data cache. It reads through core/formats, has core/features infer and fit the
// columns, and writes only to the cache.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/features/column_stats.h"
#include "core/features/data_options.h"
#include "core/features/features.h"
#include "core/import/sources.h"
#include "core/store/order.h"
#include "core/store/prepare_context.h"
#include "core/store/read_options.h"

namespace edl {

/// All that a pass found, so that a later job can do without the pass.
struct Import {
  std::string store_name;  // The name of the store of records in the cache.
  int64_t records = 0;
  int64_t bad_records = 0;           // The records that could not be read.
  int64_t held_out_bad_records = 0;  // The bad records that `validation_fraction` holds out.
  std::string description;           // The format and the number of files, for the user.
  std::vector<Diagnostic> warnings;

  // Only when a column decides which records are held out:
  int64_t held_out = 0;    // The number of held-out records.
  std::string split_list;  // Names the cached list of record numbers, held-out ones last.
  std::string split_rule;  // Which records are held out, in words for the user.

  // Only when the pass fitted the features or grew their vocabularies:
  std::string features;                             // As JSON.
  std::vector<std::string> suspected_label_copies;  // Columns that look like a copy of the label.
};

/// Infers each column's role (number, category, id...), stores the records and fits the features.
/// `stated` is the job's data options. If `context.last_scan` holds an earlier pass for reuse, the
/// caller must ensure that the pass was over the same files with the same options.
Import import_and_fit(const SourceList& sources, const DataOptions& stated, const ModelNeeds& needs,
                      const PrepareContext& context);

/// Stores the records for features that are already fitted. With `grows`, `Import::features` gets
/// a copy of `features` whose vocabularies include the training records' new categories. `use` says
/// whether the records are for training, evaluation or prediction.
Import import_for_features(const SourceList& sources, const Features& features,
                           ReadOptions::Use use, const DataOptions& stated,
                           const PrepareContext& context, bool grows = false);

struct ColumnSample {
  std::vector<std::string> header;  // Empty when each record names its own columns.
  DataStats stats;
};

/// Gathers column statistics from about the first megabyte of data, read as by
/// `import_for_features`. `features` holds the fitted encodings of the inputs and labels.
ColumnSample sample_columns(const SourceList& sources, const Features::Spec& features,
                            const DataOptions& options, const PrepareContext& context);

/// The records of the training files that `validation_fraction` leaves for training.
Selection training_selection(int64_t records, const DataOptions& options, uint64_t seed);

}  // namespace edl
