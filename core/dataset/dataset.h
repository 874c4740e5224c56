// core/dataset: prepares a job's data, and serves it as numbered minibatches. Code outside the data
// folders starts here. It may use core/import, core/features and core/store.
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
  int64_t records = 0;      // Unreadable (bad) ones included: skipping renumbers nothing.
  int64_t bad_records = 0;  // At most the job's `data.max_bad_records`, and already reported.
  std::string fingerprint;  // Changes with the content, and not with a file's place or date.
  std::string summary;      // For people: format, files, records.
  std::string locator;      // A serialised Locator, which only core/dataset reads.
};

class Dataset {
 public:
  virtual ~Dataset() = default;

  /// Minibatch `index` of the `pass`-th pass over the data, both from 0. A pure function of the
  /// data, the options and the two numbers. A pass's last minibatch may be short.
  virtual void load(int64_t pass, int64_t index, Minibatch& minibatch) = 0;

  /// Says which minibatch comes next, so that slow reading can overlap with compute.
  virtual void expect(int64_t /*pass*/, int64_t /*index*/) {}
};

/// Opening is cheap, and the workers of a host share one copy of the data. `features` and `options`
/// must outlive the result.
std::unique_ptr<Dataset> open_dataset(const PreparedData& data, const Features& features,
                                      const DataOptions& options, const ReadOptions& read);

}  // namespace edl
