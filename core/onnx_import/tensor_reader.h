// Reads the tensors of an ONNX file, whether they are stored in it or in external data files.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "core/onnx_import/file.h"

namespace onnx {
class TensorProto;
}

namespace edl::onnx_import {

/// Checks that the files hold all of a tensor's elements before it allocates memory for them.
class TensorReader {
 public:
  /// `folder` holds the external data files. Without it, a tensor stored in one is refused.
  explicit TensorReader(std::optional<std::string> folder) : folder_(std::move(folder)) {}

  /// With `may_lack_values`, a float tensor without raw data is returned as a type and shape only.
  StoredTensor read(const onnx::TensorProto& proto, bool may_lack_values = false);

 private:
  std::string external_bytes(const onnx::TensorProto& proto, int64_t bytes);
  [[nodiscard]] std::string path_within_folder(const std::string& location) const;

  std::optional<std::string> folder_;
  /// By the external file's path. Reading more than a few times a file's size is refused, so that
  /// overlapping tensors cannot fill the memory.
  std::map<std::string, int64_t> bytes_read_;
};

}  // namespace edl::onnx_import
