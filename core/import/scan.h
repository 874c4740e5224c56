// One pass over the files. Threads take chunks in turn, parse them side by side, and hand in their
// results in the chunks' order, so that nothing depends on the number of threads: not even which
// mistake is reported.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/features/column_stats.h"
#include "core/features/data_options.h"
#include "core/features/layout.h"
#include "core/import/sources.h"
#include "core/store/prepare_context.h"
#include "core/store/store.h"

namespace edl {

/// The files of a data set, and how to read them.
struct ScanInput {
  const SourceList& sources;
  const DataOptions& options;
  const PrepareContext& context;
  ReaderOptions reading = reader_options(options);
};

struct ScanResult {
  DataStats stats;
  int64_t bad_records = 0;
  std::vector<Diagnostic> reports;  // One for each of the first bad records.
  std::string description;          // The first file's format, for the summary.
};

/// A finished pass. `auto` fits features twice, to choose a job and then for that job, and mostly
/// both fits need the same pass.
struct LastScan {
  std::string key;  // Stands for the files, and for the options that they are read with.
  Layout layout;
  ScanResult result;
  std::string store;  // The name of its store in the cache. Empty while there is no pass.
};

/// Throws when there is no good record, or more bad ones than the job allows.
ScanResult scan_files(const ScanInput& input, const Layout& layout, StoreWriter& store);

/// Scans about the first megabyte, and stores nothing.
ScanResult scan_sample(const ScanInput& input, const Layout& layout);

}  // namespace edl
