#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/base/file_system.h"

namespace edl::test {

/// A change that a MemoryFileSystem is about to make.
struct FileChange {
  enum class Kind : uint8_t { create, write, sync, make_folder, rename, remove, link };

  Kind kind = Kind::create;
  std::string path;  // For a rename or a link, the new path.
};

/// A disk in memory, into which tests can inject faults. Paths are compared as text, so they must
/// not hold `.`, `..` or repeated slashes. The file system must outlive its open files.
class MemoryFileSystem final : public FileSystem {
 public:
  /// A gate is called before each change, and for each entry of a folder that is removed. If it
  /// returns false the change fails with an IoError, and a write leaves half of its bytes. Refusing
  /// everything from some point on simulates a crash there. An empty gate allows all.
  using Gate = std::function<bool(const FileChange&)>;
  void set_gate(Gate gate);

  /// `bit` is taken modulo the file's size in bits.
  void flip_bit(const std::string& path, uint64_t bit);
  /// Simulates a power cut: each file is cut back to its length at its last `sync`.
  void lose_unsynced();
  /// How many bytes have been read from the files whose paths hold `text`.
  [[nodiscard]] int64_t bytes_read(std::string_view text);
  /// The paths of all files below a folder, sorted.
  [[nodiscard]] std::vector<std::string> files_below(const std::string& folder);

  [[nodiscard]] std::unique_ptr<InputFile> open(const std::string& path) override;
  [[nodiscard]] std::unique_ptr<OutputFile> create(const std::string& path) override;
  [[nodiscard]] std::unique_ptr<OutputFile> append(const std::string& path) override;
  [[nodiscard]] std::unique_ptr<ScratchFile> create_scratch(const std::string& folder) override;
  [[nodiscard]] bool exists(const std::string& path) override;
  [[nodiscard]] bool is_folder(const std::string& path) override;
  [[nodiscard]] std::vector<std::string> list(const std::string& folder) override;
  void make_folders(const std::string& path) override;
  void rename(const std::string& from, const std::string& to) override;
  void remove(const std::string& path) override;
  [[nodiscard]] bool link(const std::string& from, const std::string& to) override;

 private:
  struct Contents {
    std::string bytes;
    size_t synced = 0;
  };
  class Reader;
  class Writer;
  class Scratch;

  void pass_gate(FileChange::Kind kind, const std::string& path);
  void require_parent(const std::string& path);
  [[nodiscard]] std::vector<std::string> entries_below(const std::string& folder) const;

  std::recursive_mutex mutex_;  // Recursive, so that a gate may look at the files.
  Gate gate_;
  std::map<std::string, int64_t> bytes_read_;  // By path.
  /// By path, with null for a folder. Open files share the contents, as they would an inode.
  std::map<std::string, std::shared_ptr<Contents>> entries_;
};

}  // namespace edl::test
