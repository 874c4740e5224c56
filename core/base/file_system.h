// The file system interface through which checkpoints and a training run's other files are read and
// written. Every failure is an IoError.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace edl {

class InputFile {
 public:
  virtual ~InputFile() = default;

  [[nodiscard]] virtual int64_t size() const = 0;
  /// Fills all of `bytes`, or throws.
  virtual void read(int64_t offset, std::span<std::byte> bytes) = 0;
};

class OutputFile {
 public:
  virtual ~OutputFile() = default;

  virtual void write(std::span<const std::byte> bytes) = 0;
  /// Returns once everything written so far would survive a power cut.
  virtual void sync() = 0;

  void write_text(std::string_view text) { write(std::as_bytes(std::span(text))); }
};

/// A file with no name, so that nothing is left of it however its process ends.
class ScratchFile {
 public:
  virtual ~ScratchFile() = default;

  virtual void append(std::span<const std::byte> bytes) = 0;
  /// Fills all of `bytes`, or throws.
  virtual void read(int64_t offset, std::span<std::byte> bytes) = 0;
};

/// A file system that any thread may use.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  [[nodiscard]] virtual std::unique_ptr<InputFile> open(const std::string& path) = 0;
  /// Truncates the file if it exists.
  [[nodiscard]] virtual std::unique_ptr<OutputFile> create(const std::string& path) = 0;
  [[nodiscard]] virtual std::unique_ptr<OutputFile> append(const std::string& path) = 0;
  /// Creates `folder` if it is missing. A remote file system, such as S3, throws.
  [[nodiscard]] virtual std::unique_ptr<ScratchFile> create_scratch(const std::string& folder);

  [[nodiscard]] virtual bool exists(const std::string& path) = 0;
  [[nodiscard]] virtual bool is_folder(const std::string& path) = 0;
  /// The names in a folder, sorted. A missing folder is empty.
  [[nodiscard]] virtual std::vector<std::string> list(const std::string& folder) = 0;

  virtual void make_folders(const std::string& path) = 0;
  /// The rename is atomic and durable. It replaces a file, but not a folder with contents.
  virtual void rename(const std::string& from, const std::string& to) = 0;
  /// Removes a file, or a folder with its contents. A missing path is not an error.
  virtual void remove(const std::string& path) = 0;

  /// Gives a file a second name, by a hard link. False if that fails, for whatever reason.
  [[nodiscard]] virtual bool link(const std::string& /*from*/, const std::string& /*to*/) {
    return false;
  }
  /// The XXH3-128 of a file's contents, in hexadecimal.
  [[nodiscard]] virtual std::string checksum(const std::string& path);

  /// Marks a file as in use, for every process, until this FileSystem is destroyed or its process
  /// dies. Needs only read permission. Does nothing if the file is missing or cannot be locked.
  virtual void pin(const std::string& /*file*/) {}
  /// Like `rename`, but returns false and changes nothing while any process has a `pin` on `file`,
  /// such as a file inside the folder `from`.
  [[nodiscard]] virtual bool rename_unless_pinned(const std::string& from, const std::string& to,
                                                  const std::string& /*file*/) {
    rename(from, to);
    return true;
  }

  [[nodiscard]] std::string read_text(const std::string& path) {
    const std::unique_ptr<InputFile> file = open(path);
    std::string text(file->size(), '\0');
    file->read(0, std::as_writable_bytes(std::span(text)));
    return text;
  }

  /// Replaces a file atomically: readers see the old text or the new, and never half of one.
  void replace_text(const std::string& path, std::string_view text) {
    const std::string temporary = path + ".partial";
    const std::unique_ptr<OutputFile> file = create(temporary);
    file->write_text(text);
    file->sync();
    rename(temporary, path);
  }
};

std::unique_ptr<FileSystem> make_disk_file_system();

/// Creates the missing folders of a path, accessible only to their owner. Returns false, with errno
/// set, on failure.
bool make_private_folders(const std::string& folder);

}  // namespace edl
