// The text form of a receipt: what a parameter server tells the master about the embedding tables
// that it has saved for a checkpoint. `waiting` counts the ids that have not occurred often enough
// to get a row, `expired` counts the rows dropped for going unused too long, and `damaged_part`
// names an older checkpoint's file that failed its checksum. `finite` is false if a weight is NaN
// or infinite.
#include "core/checkpoint/receipt.h"

#include <sstream>

#include <fmt/core.h>

#include "core/base/error.h"

namespace edl {

std::string receipt_to_text(const TableReceipt& receipt) {
  std::string text = receipt.finite ? "" : "overflowed\n";
  if (!receipt.damaged_part.empty()) text += fmt::format("damaged {}\n", receipt.damaged_part);
  for (const auto& [checksum, waiting, expired] : receipt.tables) {
    text += fmt::format("table {} {} {} {}\n", checksum.rows, checksum.hash, waiting, expired);
  }
  for (const StoredFile& file : receipt.files) {
    text += fmt::format("file {} {} {} {} {}\n", file.name, file.bytes, file.checksum,
                        file.shard.value_or(0), file.version);
  }
  return text;
}

TableReceipt receipt_from_text(const std::string& text) {
  TableReceipt receipt;
  std::istringstream words(text);
  for (std::string kind; words >> kind;) {
    if (kind == "overflowed") {
      receipt.finite = false;
    } else if (kind == "damaged") {
      words >> receipt.damaged_part;
    } else if (kind == "table") {
      auto& [checksum, waiting, expired] = receipt.tables.emplace_back();
      words >> checksum.rows >> checksum.hash >> waiting >> expired;
    } else {
      StoredFile& file = receipt.files.emplace_back();
      words >> file.name >> file.bytes >> file.checksum >> file.shard.emplace() >> file.version;
    }
    if (!words) throw IoError("a server's receipt for its tables is unreadable");
  }
  return receipt;
}

}  // namespace edl
