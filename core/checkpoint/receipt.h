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
  int64_t waiting = 0;  // The ids that have no row yet, as they occurred under `min_count` times.
  int64_t expired = 0;  // The rows that training has dropped under `expire_after_steps`.
};

struct TableReceipt {
  std::vector<SavedTable> tables;
  std::vector<StoredFile> files;
  bool finite = true;        // False if any weight is a NaN or an infinity.
  std::string damaged_part;  // An older checkpoint's file of rows that failed its checksum, or "".
};

std::string receipt_to_text(const TableReceipt& receipt);

/// Throws an IoError for text that is not a receipt.
TableReceipt receipt_from_text(const std::string& text);

}  // namespace edl
