// The interface to S3, which is implemented with Apache Arrow's file system.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/file_system.h"

namespace edl {

/// An object, or a folder: a prefix that other keys continue after a slash.
struct ObjectInfo {
  std::string path;
  bool is_folder = false;
  int64_t bytes = 0;
  int64_t modified = 0;  // In seconds since 1970.
};

/// Paths are `BUCKET/KEY`. Any thread may call, and every failure is an IoError.
class ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  [[nodiscard]] virtual std::optional<ObjectInfo> find(const std::string& path) = 0;
  /// Lists a folder's contents, at any depth if `recursive`. A missing folder is empty.
  [[nodiscard]] virtual std::vector<ObjectInfo> list(const std::string& folder, bool recursive) = 0;
  /// Changes when the object's contents do.
  [[nodiscard]] virtual std::string etag(const std::string& path) = 0;

  /// Each read is one request, and several threads may read at once.
  [[nodiscard]] virtual std::unique_ptr<InputFile> open(const std::string& path) = 0;
  /// The object appears, whole, when the file's `sync` is called, which ends the writing. If `sync`
  /// is never called, nothing in S3 changes.
  [[nodiscard]] virtual std::unique_ptr<OutputFile> create(const std::string& path) = 0;
  /// Removes an object, or a folder with its contents. A missing path is not an error.
  virtual void remove(const std::string& path) = 0;

  /// Shuts AWS's library down. No call may follow.
  virtual void close() = 0;
};

}  // namespace edl
