// What the readers and the whole data path make of a file, in forms that are easy to compare.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/dataset/prepare.h"
#include "core/formats/reader.h"
#include "tests/support/scratch_folder.h"

namespace edl::test {

/// Each column's value by its key. Lists are joined with `+`. A bad record has only `bad`: its
/// line or number, and the cause.
using ReadRecord = std::map<std::string, std::string>;

std::vector<ReadRecord> read_records(std::string_view bytes, const ReaderOptions& options = {},
                                     const std::string& name = "file");

/// A folder with data files and a cache.
class DataFolder : public ScratchFolder {
 public:
  /// `keys` continue a job's [data] table.
  TrainingData prepare(const std::string& keys, const Features* fitted = nullptr);
  /// Prepares one file of this folder, with the options of the last call of `prepare`.
  PreparedData prepare_file(const std::string& name, const Features& features,
                            ReadOptions::Use use);

  /// All the records, in the file's order unless the use is training.
  [[nodiscard]] Minibatch load(const PreparedData& data, const Features& features,
                               ReadOptions::Use use = ReadOptions::Use::evaluate) const;
  [[nodiscard]] Minibatch load(const TrainingData& data) const {
    return load(data.train, data.features);
  }
  /// A hash of the schema and of every bit that training gets from `keys`.
  std::string digest(const std::string& keys);

  [[nodiscard]] PrepareContext context();

  ModelNeeds needs{.takes_ids = true};
  int threads = 2;
  uint64_t seed = 0;
  DataOptions options;
  std::string warnings;        // Rendered, since the last call of `prepare`.
  int64_t progress_calls = 0;  // 0 when the import came from the cache.
  int64_t reading_calls = 0;   // Those of a pass over the files.
  std::shared_ptr<LastScan> last_scan;
};

/// The value of EDL_TEST_DATA, or "" without it.
std::string public_data_folder();

}  // namespace edl::test
