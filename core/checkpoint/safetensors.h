// Reading and writing safetensors files incrementally, without holding a whole file in memory.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/file_system.h"
#include "core/base/hash.h"
#include "core/checkpoint/manifest.h"
#include "core/checkpoint/safetensors_header.h"

namespace edl {

/// Whether `read_floats` takes this type.
bool converts_to_float(std::string_view dtype);

/// Reads a safetensors file whose header has been checked. The file is open only during a read, as
/// a checkpoint may have more files than a process has descriptors.
class SafetensorsReader {
 public:
  /// Throws a UserError unless the file is valid safetensors. If `contents` is given, it is read in
  /// place of the file at `path`.
  SafetensorsReader(FileSystem& files, std::string path,
                    std::shared_ptr<InputFile> contents = nullptr);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::vector<TensorEntry>& tensors() const { return tensors_; }
  /// Reads the key-value strings that the writer added to the header.
  [[nodiscard]] FileMetadata metadata() const;
  [[nodiscard]] const TensorEntry* find(const std::string& name) const;
  /// Throws a UserError, which calls the file damaged, unless the file has such a tensor.
  [[nodiscard]] const TensorEntry& require(const std::string& name, const Shape& shape) const;

  /// Reads the elements from index `first` on, without conversion.
  void read_bytes(const TensorEntry& tensor, int64_t first, std::span<std::byte> bytes) const;
  /// Reads F32, F16, BF16 or F64 elements as floats. Throws a UserError for any other dtype.
  [[nodiscard]] std::vector<float> read_floats(const TensorEntry& tensor, int64_t first,
                                               int64_t count) const;

 private:
  [[nodiscard]] std::shared_ptr<InputFile> open() const;
  template <typename Stored>
  std::vector<float> read_converted(const TensorEntry& tensor, int64_t first, int64_t count,
                                    float (*convert)(Stored)) const;

  FileSystem* files_;
  std::string path_;
  std::shared_ptr<InputFile> contents_;
  int64_t data_start_ = 0;
  std::vector<TensorEntry> tensors_;
  std::map<std::string, size_t> index_by_name_;  // Name -> index in `tensors_`.
};

/// Writes the data of the constructor's `tensors`, in their order and in pieces of any size. List
/// tensors with 8-byte elements first, since some readers need each tensor to be aligned.
class SafetensorsWriter {
 public:
  SafetensorsWriter(FileSystem& files, const std::string& path,
                    const std::vector<TensorEntry>& tensors, const FileMetadata& metadata = {});

  template <typename Element>
  void write(const std::vector<Element>& elements) {
    write_bytes(std::as_bytes(std::span(elements)));
  }

  /// Syncs the file, and returns its entry for a checkpoint's manifest.
  StoredFile finish();

 private:
  void write_bytes(std::span<const std::byte> bytes);

  std::string name_;
  std::unique_ptr<OutputFile> file_;
  Hasher checksum_;
  int64_t written_bytes_ = 0;
  int64_t declared_bytes_ = 0;
};

}  // namespace edl
