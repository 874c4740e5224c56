// What a parameter server tells the master about the embedding rows that it saved in a checkpoint.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/checkpoint/digest.h"
#include "core/checkpoint/manifest.h"

namespace edl {

struct SavedTable {
  RowChecksum checksum;
  int64_t waiting = 0;  // The ids with no row yet: seen less often than the job's `min_count`.
  int64_t expired = 0;  // The rows dropped after going unused for the job's `expire_after_steps`.
};

struct TableReceipt {
  std::vector<SavedTable> tables;
  std::vector<StoredFile> files;
  bool finite = true;  // False if any weight is a NaN or an infinity.
  /// A part is a file of rows. A save reuses an older checkpoint's parts, but writes the rows anew
  /// if one fails its checksum. This is that file's name, or empty.
  std::string damaged_part;
};

std::string receipt_to_text(const TableReceipt& receipt);

/// Throws an IoError for text that is not a receipt.
TableReceipt receipt_from_text(const std::string& text);

}  // namespace edl
