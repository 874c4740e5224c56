#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "core/base/file_system.h"
#include "core/runtime/time.h"
#include "core/schema/hooks.h"

namespace edl {

/// One generation's TensorBoard event file. Its steps are model versions. Failures are IoErrors.
class TensorBoardWriter {
 public:
  /// Makes readers forget what earlier generations wrote past `version`.
  TensorBoardWriter(FileSystem& files, const std::string& run_folder, uint64_t generation,
                    int64_t version, Instant now);

  /// Goes on with the generation's file, which an earlier master began.
  TensorBoardWriter(FileSystem& files, const std::string& run_folder, uint64_t generation);

  /// Scalars without a value are left out.
  void write(Instant now, int64_t version, const MetricValues& scalars);

 private:
  std::unique_ptr<OutputFile> file_;
};

}  // namespace edl
