// A scan is one pass over a data set's files that gathers column statistics and imports the
// records. Threads parse chunks in parallel and hand in their results in the chunks' order, so that
// nothing depends on the number of threads: not even which error is reported.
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
  std::vector<Diagnostic> bad_record_reports;  // One for each of the first bad records.
  std::string description;                     // The first file's format, as shown to the user.
};

/// A finished scan, kept for reuse. Automatic model selection (`auto`) scans the data to choose a
/// model, and the job that trains that model usually needs the same scan.
struct LastScan {
  std::string key;  // Identifies the files, and the options that they are read with.
  Layout layout;    // The columns that were imported.
  ScanResult result;
  std::string store;  // Names the cached file of the imported records. Empty before any scan.
};

/// Writes the columns that `layout` lists to `store`, a file of imported records. Throws when there
/// is no good record, or more bad ones than the job allows.
ScanResult scan_files(const ScanInput& input, const Layout& layout, StoreWriter& store);

/// Scans about the first megabyte, and stores nothing.
ScanResult scan_sample(const ScanInput& input, const Layout& layout);

}  // namespace edl
