#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/file_system.h"
#include "core/checkpoint/manifest.h"
#include "core/checkpoint/safetensors.h"
#include "core/table/row_batch.h"

namespace edl {

/// Which rows of a table to read, and which columns besides the ids.
struct RowScan {
  bool weights = true;
  bool versions = false;
  std::vector<std::string> state_variables;
  std::optional<int64_t> shard;  // Only the rows that this server wrote.
};

/// The tensors and tables of a checkpoint's folder or of a lone safetensors file. In a lone file a
/// table is a pair `NAME.ids` and `NAME.weight`. Malformed files throw a UserError, but the caller
/// must verify checksums.
class StoredModel {
 public:
  StoredModel(FileSystem& files, std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Unset for a lone safetensors file.
  [[nodiscard]] const std::optional<Manifest>& manifest() const { return manifest_; }

  /// The dense tensors, without PyTorch's `num_batches_tracked` counters.
  [[nodiscard]] const std::vector<TensorEntry>& tensors() const { return tensors_; }
  [[nodiscard]] const std::vector<StoredTable>& tables() const { return tables_; }
  [[nodiscard]] const TensorEntry* find_tensor(const std::string& name) const;
  [[nodiscard]] const StoredTable* find_table(const std::string& name) const;

  [[nodiscard]] std::vector<float> read_tensor(const TensorEntry& tensor);
  [[nodiscard]] std::vector<float> read_state_variable(const TensorEntry& tensor,
                                                       const std::string& variable);

  /// Calls `visit` with all rows, in no particular order and a few megabytes at a time.
  void scan_rows(const StoredTable& table, const RowScan& scan,
                 const std::function<void(const RowBatch&)>& visit);

  /// A hash of the stored tensors and table rows. Nothing when a tensor is not made of floats.
  [[nodiscard]] std::optional<std::string> compute_digest();

 private:
  const SafetensorsReader& reader(const std::string& file);
  [[nodiscard]] std::string model_path() const;
  void find_lone_tables(const SafetensorsReader& file);

  FileSystem* files_;
  std::string path_;
  std::optional<Manifest> manifest_;
  std::vector<TensorEntry> tensors_;
  std::vector<StoredTable> tables_;
  std::map<std::string, size_t> tensor_numbers_;
  std::map<std::string, size_t> table_numbers_;
  std::map<std::string, SafetensorsReader> readers_;  // By path.
};

}  // namespace edl
