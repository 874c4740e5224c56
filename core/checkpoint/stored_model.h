#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/file_system.h"
#include "core/checkpoint/manifest.h"
#include "core/checkpoint/safetensors.h"
#include "core/checkpoint/table_reader.h"

namespace edl {

/// The dense tensors and embedding tables of a checkpoint's folder or of a lone safetensors file.
/// In a lone file a table is a pair `NAME.ids` and `NAME.weight`. Malformed files throw a
/// UserError, but checksums are verified only by a scan that sets `RowScan::verifies_checksums`.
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
  /// Reads what the optimizer keeps for each weight of `tensor`, such as a momentum.
  [[nodiscard]] std::vector<float> read_state_variable(const TensorEntry& tensor,
                                                       const std::string& variable);

  /// Calls `visit` with all rows, in no particular order and a few megabytes at a time.
  void scan_rows(const StoredTable& table, const RowScan& scan,
                 const std::function<void(const RowBatch&)>& visit);
  /// As `scan_rows`, for several tables in one pass over the files. `visit` may change the batch.
  /// `kind` says whether the batch holds rows, or the counts of ids still too rare to have a row.
  using TableVisit = std::function<void(size_t table_index, RowKind kind, RowBatch& batch)>;
  void scan_tables(std::span<const StoredTable> tables, const RowScan& scan,
                   const TableVisit& visit);

  /// A hash of the stored tensors and table rows. Nothing when a tensor is not made of floats.
  [[nodiscard]] std::optional<std::string> compute_digest();

 private:
  const SafetensorsReader& reader(const std::string& file);
  [[nodiscard]] std::string model_path() const;
  /// Reads one shard's parts, which are its files of table rows. A checkpoint may link to parts of
  /// earlier checkpoints, and a newer part's rows replace an older part's.
  void scan_parts(std::vector<StoredFile> parts, std::span<const StoredTable> tables,
                  const RowScan& scan, const TableVisit& visit);
  void find_lone_tables(const SafetensorsReader& file);

  FileSystem* files_;
  std::string path_;
  std::optional<Manifest> manifest_;
  std::vector<TensorEntry> tensors_;
  std::vector<StoredTable> tables_;
  std::map<std::string, size_t> tensor_indexes_;      // Indices into `tensors_`, by name.
  std::map<std::string, size_t> table_indexes_;       // Indices into `tables_`, by name.
  std::map<std::string, SafetensorsReader> readers_;  // By path.
};

}  // namespace edl
