// A parameter server's share of saving a checkpoint: it writes its embedding tables' rows into
// files, called parts, that are each small enough to gather in memory. `RowKind` separates rows
// from waiting ids, which have not yet occurred often enough to get a row.
#include <algorithm>

#include <fmt/core.h>

#include "core/base/finite.h"
#include "core/checkpoint/format.h"
#include "core/checkpoint/linked_parts.h"
#include "core/checkpoint/receipt.h"
#include "core/checkpoint/safetensors.h"
#include "core/checkpoint/save.h"

namespace edl {
namespace {

constexpr int64_t min_part_bytes = int64_t{4} << 20U;
constexpr int64_t max_part_bytes = int64_t{64} << 20U;
constexpr int64_t parts_wanted = 16;
/// Rows are taken in batches that stay in the CPU's cache while they are hashed and filtered.
constexpr int64_t save_batch_bytes = int64_t{512} * 1024;

/// Gathers batches of rows, and writes them as parts. Small tables share a part.
class PartWriter {
 public:
  PartWriter(FileSystem& files, const std::string& staging, int shard, const SaveContext& context,
             const TableSnapshot& snapshot)
      : files_(files),
        staging_(staging),
        shard_(shard),
        version_(context.version),
        takeover_node_id_(context.takeover_node_id),
        snapshot_(snapshot),
        part_bytes_(std::clamp(snapshot.bytes() / parts_wanted, min_part_bytes, max_part_bytes)) {}

  /// The batches of one table and kind must come one after another.
  void add(size_t table, RowKind kind, RowBatch batch) {
    if (batch.ids.empty()) return;
    if (pieces_.empty() || pieces_.back().table != table || pieces_.back().kind != kind) {
      pieces_.push_back({.table = table, .kind = kind});
    }
    pieces_.back().rows += std::ssize(batch.ids);
    gathered_bytes_ += std::ssize(batch.ids) * snapshot_.shape(table, kind).bytes();
    pieces_.back().batches.push_back(std::move(batch));
    if (gathered_bytes_ >= part_bytes_) write_part();
  }

  std::vector<StoredFile> finish() {
    if (!pieces_.empty()) write_part();
    return std::move(parts_);
  }

 private:
  /// The rows of one table and kind within the part being gathered.
  struct Piece {
    size_t table = 0;
    RowKind kind = RowKind::row;
    int64_t rows = 0;
    std::vector<RowBatch> batches;
  };

  /// The part's tensors. `versions` holds the model version at which each row last changed, and
  /// the state variables are the optimizer's, such as Adam's moments.
  [[nodiscard]] std::vector<TensorEntry> entries() const {
    std::vector<TensorEntry> all;
    for (const Piece& piece : pieces_) {
      const std::string& table = snapshot_.name(piece.table);
      all.push_back({member_name(table, column_names_of(piece.kind).ids), "U64", {piece.rows}});
      all.push_back(
          {member_name(table, column_names_of(piece.kind).versions), "I64", {piece.rows}});
    }
    for (const Piece& piece : pieces_) {
      const std::string& table = snapshot_.name(piece.table);
      const RowShape row = snapshot_.shape(piece.table, piece.kind);
      const Shape shape = {piece.rows, row.dim};
      all.push_back({member_name(table, column_names_of(piece.kind).weights), "F32", shape});
      for (int64_t variable = 0; variable < row.state_variables; ++variable) {
        all.push_back(
            {member_name(table, snapshot_.optimizer_state_names()[variable]), "F32", shape});
      }
    }
    return all;
  }

  [[nodiscard]] StoredFile write_pieces(const std::string& path) const {
    SafetensorsWriter writer(files_, path, entries());
    for (const Piece& piece : pieces_) {
      for (const RowBatch& batch : piece.batches) writer.write(batch.ids);
      for (const RowBatch& batch : piece.batches) writer.write(batch.versions);
    }
    for (const Piece& piece : pieces_) {
      for (const RowBatch& batch : piece.batches) writer.write(batch.weights);
      for (size_t variable = 0; variable < piece.batches[0].state_variables.size(); ++variable) {
        for (const RowBatch& batch : piece.batches) writer.write(batch.state_variables[variable]);
      }
    }
    return writer.finish();
  }

  // A part's file name ends with its checksum, so that a name never stands for two contents.
  void write_part() {
    files_.make_folders(staging_);
    const std::string stem = fmt::format("tables-{}-{}-{}", shard_, parts_.size(), version_);
    const std::string unfinished = path_in(
        staging_, takeover_node_id_ == 0 ? stem : fmt::format("{}.{}", stem, takeover_node_id_));
    StoredFile& part = parts_.emplace_back(write_pieces(unfinished));
    part.name = fmt::format("{}-{}.safetensors", stem, part.checksum);
    part.shard = shard_;
    part.version = version_;
    files_.rename(unfinished, path_in(staging_, part.name));
    pieces_.clear();
    gathered_bytes_ = 0;
  }

  FileSystem& files_;
  const std::string& staging_;  // The unfinished checkpoint's folder.
  int shard_;
  int64_t version_;
  /// This server's id if it took over the shard during the save, else 0. It keeps temporary file
  /// names apart from those of the replaced server, which may still be running.
  uint64_t takeover_node_id_;
  const TableSnapshot& snapshot_;
  int64_t part_bytes_;

  std::vector<Piece> pieces_;
  int64_t gathered_bytes_ = 0;
  std::vector<StoredFile> parts_;
};

/// Writes the rows that changed after `base_version`, or all rows if it is unset. Every row is read
/// in either case, because a table's checksum covers all its rows. The result tells the master what
/// was saved.
TableReceipt write_changed_rows(PartWriter& writer, TableSnapshot& snapshot,
                                std::optional<int64_t> base_version) {
  TableReceipt receipt;
  for (size_t table = 0; table < snapshot.table_count(); ++table) {
    // `expired` counts the rows that were dropped for going unused too long.
    SavedTable& saved = receipt.tables.emplace_back(SavedTable{
        .waiting = snapshot.rows(table, RowKind::waiting), .expired = snapshot.expired(table)});
    for (const RowKind kind : row_kinds) {
      for (RowBatch batch; !(batch = snapshot.take(table, save_batch_bytes, kind)).ids.empty();) {
        if (kind == RowKind::row) saved.checksum.add(batch, snapshot.shape(table, kind).dim);
        if (base_version)
          batch.keep_if([&](size_t i) { return batch.versions[i] > *base_version; });
        receipt.finite = receipt.finite && all_finite(batch.weights);
        writer.add(table, kind, std::move(batch));
      }
    }
    // Fails if an earlier save used this snapshot, which yields each row only once.
    EDL_ASSERT(saved.checksum.rows == snapshot.rows(table, RowKind::row));
  }
  receipt.files = writer.finish();
  return receipt;
}

void remove_parts_of(int shard, FileSystem& files, const std::string& staging) {
  for (const std::string& name : files.list(staging)) {
    if (name.starts_with(fmt::format("tables-{}-", shard))) files.remove(path_in(staging, name));
  }
}

}  // namespace

std::string save_tables(FileSystem& files, const std::string& staging, int shard,
                        TableSnapshot& snapshot, const SaveContext& context) {
  try {
    // A server that takes over an unfinished save discards its predecessor's files.
    if (context.takeover_node_id != 0) remove_parts_of(shard, files, staging);
    // An earlier checkpoint's parts are reused as hard links, where possible. None is reused if one
    // fails its checksum, and the receipt then names that part.
    const LinkedParts linked = link_parts(files, staging, shard, snapshot, context);
    PartWriter writer(files, staging, shard, context, snapshot);
    TableReceipt receipt = write_changed_rows(writer, snapshot, linked.base_version);
    receipt.files.insert(receipt.files.begin(), linked.files.begin(), linked.files.end());
    receipt.damaged_part = linked.damaged_part_name;
    return receipt_to_text(receipt);
  } catch (const IoError&) {
    snapshot.abandon();
    throw;
  }
}

}  // namespace edl
