// core/dataset: prepares a job's data, and serves it as numbered minibatches. This header is the
// folder's entry point. The folder may use core/import, core/features and core/store.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "core/schema/minibatch.h"
#include "core/store/read_options.h"

namespace edl {

class Features;
struct DataOptions;

/// A small handle to checked and indexed data, from which any process can open the data.
struct PreparedData {
  int64_t records = 0;      // Includes unreadable (bad) records, which keep their numbers.
  int64_t bad_records = 0;  // At most the job's `data.max_bad_records`, and already reported.
  std::string fingerprint;  // Changes with the content, and not with a file's path or date.
  std::string summary;      // For people: format, files, records.
  std::string locator;      // Says where the data is stored. Opaque outside core/dataset.
};

class Dataset {
 public:
  virtual ~Dataset() = default;

  /// Minibatch `index` of the `pass`-th pass over the data, both from 0. A pure function of these
  /// two numbers and the arguments of `open_dataset`. A pass's last minibatch may be short.
  virtual void load(int64_t pass, int64_t index, Minibatch& minibatch) = 0;

  /// Says which minibatch comes next, so that slow reading can overlap with compute.
  virtual void prefetch(int64_t /*pass*/, int64_t /*index*/) {}
};

/// Opening is cheap, and the workers of a host share one copy of the data. `features` and `options`
/// must outlive the result.
std::unique_ptr<Dataset> open_dataset(const PreparedData& data, const Features& features,
                                      const DataOptions& options, const ReadOptions& read);

}  // namespace edl
