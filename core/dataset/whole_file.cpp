// Tells from a data file's bytes or name whether it is completely written, and whether it has
// changed. A file's stamp is its size and modification time.
#include "core/dataset/whole_file.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "core/base/hash.h"
#include "core/base/text.h"
#include "core/formats/input.h"

namespace edl {
namespace {

constexpr size_t checked_piece_bytes = 1 << 20;
constexpr size_t head_and_tail_bytes = 4096;

/// Parquet and Arrow files begin with these, and end with them once the footer is written.
constexpr std::array<std::string_view, 2> footer_marks = {"PAR1", "ARROW1"};

constexpr std::array temporary_patterns = {
    "[._][!.]*", "*~",         "*.tmp",      "*.tmp[._-]*",  "*.temp",        "*.part",
    "*.partial", "*.filepart", "*.download", "*.crdownload", "*.inprogress*", "*.in-progress",
    "*.writing", "*.swp",      "*.lock",     "*._copying_",  "*.incomplete"};

/// Fewer patterns apply to a Hive-style partition folder, named `column=value`, because the value
/// may end like a temporary name, as in `event=file.download`.
constexpr std::array temporary_partition_patterns = {"*.tmp", "*.inprogress*", "*._copying_"};

struct StreamDigest {
  std::string checksum;
  std::string head;
  std::string tail;
};

StreamDigest digest_of_stream(Input input) {
  StreamDigest digest{.head = std::string(input.peek(head_and_tail_bytes))};
  Hasher hasher;
  for (std::string_view piece; !(piece = input.peek(checked_piece_bytes)).empty();) {
    hasher.add(std::as_bytes(std::span(piece)));
    digest.tail += piece.substr(piece.size() - std::min(piece.size(), head_and_tail_bytes));
    digest.tail.erase(0, digest.tail.size() - std::min(digest.tail.size(), head_and_tail_bytes));
    input.skip(piece.size());
  }
  digest.checksum = hasher.hex();
  return digest;
}

}  // namespace

FileContent read_whole_file(const std::string& path) {
  const StreamDigest stored = digest_of_stream(Input::open_as_stored(path));
  // `Input::open` decompresses, so different first bytes mean that the file is compressed.
  if (Input content = Input::open(path); content.peek(head_and_tail_bytes) != stored.head) {
    digest_of_stream(std::move(content));  // Throws if the compressed stream is cut off.
    return {.checksum = stored.checksum};
  }
  for (const std::string_view mark : footer_marks) {
    if (!stored.head.starts_with(mark)) continue;
    if (stored.tail.size() > mark.size() && stored.tail.ends_with(mark)) {
      return {.checksum = stored.checksum};
    }
    // A CSV file's first column name may begin with the mark. Then text follows the mark, whereas a
    // control byte shows an unfinished Parquet or Arrow file.
    const auto next = static_cast<unsigned char>(stored.head[mark.size()]);
    if (next < ' ' && next != '\t' && next != '\r' && next != '\n') {
      refuse_file({.file = path}, "the file has no footer", "wait for its writer to close it");
    }
  }
  const bool is_text = stored.head.find('\0') == std::string::npos;
  return {
      .checksum = stored.checksum,
      .ends_in_mid_line = is_text && !stored.tail.ends_with('\n') && !stored.tail.ends_with('\r')};
}

// `stamp` describes the file now, and `recorded` as it was when it joined the training data.
// `recorded.stamp` holds only the modification time.
bool is_unchanged(const SegmentFile& recorded, const std::string& path, const FileStamp& stamp) {
  return stamp.bytes == recorded.bytes &&
         (stamp.modified_text == recorded.stamp ||
          digest_of_stream(Input::open_as_stored(path)).checksum == recorded.checksum);
}

bool has_temporary_name(const std::string& name) {
  const std::filesystem::path path = lowercase(name);
  const auto matches_one = [](const std::string& part, const auto& patterns) {
    return std::ranges::any_of(patterns,
                               [&](const char* pattern) { return matches_glob(pattern, part); });
  };
  if (matches_one(path.filename(), temporary_patterns)) return true;
  const std::filesystem::path folders = path.is_absolute() ? "" : path.parent_path();
  return std::any_of(folders.begin(), folders.end(), [&](const std::string& folder) {
    return folder.find('=') == std::string::npos
               ? matches_one(folder, temporary_patterns)
               : matches_one(folder, temporary_partition_patterns);
  });
}

}  // namespace edl
