#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "core/base/file_system.h"
#include "core/runtime/time.h"
#include "core/schema/hooks.h"

namespace edl {

/// Writes one generation's TensorBoard event file. A generation begins whenever training starts, or
/// restarts from a checkpoint. A `version`, the count of training steps applied, is written as
/// TensorBoard's step. Failures are IoErrors.
class TensorBoardWriter {
 public:
  /// Begins the file, and makes TensorBoard drop what earlier generations wrote past `version`.
  TensorBoardWriter(FileSystem& files, const std::string& run_folder, uint64_t generation,
                    int64_t version, Instant now);

  /// Appends to the generation's file, which an earlier master process began.
  TensorBoardWriter(FileSystem& files, const std::string& run_folder, uint64_t generation);

  /// Scalars without a value are left out.
  void write(Instant now, int64_t version, const MetricValues& scalars);

 private:
  std::unique_ptr<OutputFile> file_;
};

}  // namespace edl
