// A server's half of a save: its rows, in files that are small enough to gather in memory.
#include <algorithm>

#include <fmt/core.h>

#include "core/base/finite.h"
#include "core/checkpoint/format.h"
#include "core/checkpoint/receipt.h"
#include "core/checkpoint/safetensors.h"
#include "core/checkpoint/save.h"

namespace edl {
namespace {

constexpr int64_t min_table_file_bytes = int64_t{4} << 20U;
constexpr int64_t max_table_file_bytes = int64_t{64} << 20U;
constexpr int64_t table_files_wanted = 16;

struct TablePiece {
  size_t table = 0;
  RowBatch rows;
};

int64_t table_file_bytes(const TableSnapshot& snapshot) {
  int64_t total = 0;
  for (size_t table = 0; table < snapshot.table_count(); ++table) {
    total += snapshot.rows(table) * snapshot.shape(table).bytes();
  }
  return std::clamp(total / table_files_wanted, min_table_file_bytes, max_table_file_bytes);
}

/// Takes about `bytes` of the snapshot's remaining rows, for one file. Small tables share a file.
std::vector<TablePiece> take_pieces(TableSnapshot& snapshot, int64_t bytes) {
  std::vector<TablePiece> pieces;
  for (size_t table = 0; table < snapshot.table_count() && bytes > 0; ++table) {
    RowBatch rows = snapshot.take(table, bytes);
    if (rows.ids.empty()) continue;
    bytes -= std::ssize(rows.ids) * snapshot.shape(table).bytes();
    pieces.push_back({.table = table, .rows = std::move(rows)});
  }
  return pieces;
}

std::vector<TensorEntry> piece_entries(const TableSnapshot& snapshot,
                                       const std::vector<TablePiece>& pieces) {
  std::vector<TensorEntry> entries;
  for (const auto& [table, rows] : pieces) {
    const Shape shape = {std::ssize(rows.ids)};
    entries.push_back({member_name(snapshot.name(table), ids_column), "U64", shape});
    entries.push_back({member_name(snapshot.name(table), version_column), "I64", shape});
  }
  for (const auto& [table, rows] : pieces) {
    const Shape shape = {std::ssize(rows.ids), snapshot.shape(table).dim};
    entries.push_back({member_name(snapshot.name(table), weight_column), "F32", shape});
    for (const std::string& variable : snapshot.variable_names()) {
      entries.push_back({member_name(snapshot.name(table), variable), "F32", shape});
    }
  }
  return entries;
}

StoredFile write_pieces(FileSystem& files, const std::string& path, const TableSnapshot& snapshot,
                        const std::vector<TablePiece>& pieces) {
  SafetensorsWriter writer(files, path, piece_entries(snapshot, pieces));
  for (const TablePiece& piece : pieces) {
    writer.write(piece.rows.ids);
    writer.write(piece.rows.versions);
  }
  for (const TablePiece& piece : pieces) {
    writer.write(piece.rows.weights);
    for (const std::vector<float>& variable : piece.rows.state_variables) writer.write(variable);
  }
  return writer.finish();
}

TableReceipt write_table_files(FileSystem& files, const std::string& staging, int shard,
                               TableSnapshot& snapshot) {
  TableReceipt receipt{.tables = std::vector<RowSum>(snapshot.table_count())};
  const int64_t file_bytes = table_file_bytes(snapshot);
  while (true) {
    const std::vector<TablePiece> pieces = take_pieces(snapshot, file_bytes);
    if (pieces.empty()) return receipt;
    for (const auto& [table, rows] : pieces) {
      receipt.tables[table].add(rows, snapshot.shape(table).dim);
      receipt.finite = receipt.finite && all_finite(rows.weights);
    }
    files.make_folders(staging);
    const std::string name = fmt::format("tables-{}-{}.safetensors", shard, receipt.files.size());
    receipt.files.push_back(write_pieces(files, path_in(staging, name), snapshot, pieces));
    receipt.files.back().shard = shard;
  }
}

}  // namespace

std::string save_tables(FileSystem& files, const std::string& staging, int shard,
                        TableSnapshot& snapshot) {
  try {
    const TableReceipt receipt = write_table_files(files, staging, shard, snapshot);
    for (size_t table = 0; table < snapshot.table_count(); ++table) {
      // A snapshot yields each row once, so a second attempt to save needs a new snapshot.
      EDL_ASSERT(receipt.tables[table].rows == snapshot.rows(table));
    }
    return receipt_to_text(receipt);
  } catch (const IoError&) {
    snapshot.abandon();
    throw;
  }
}

}  // namespace edl
