#include "core/base/file_system.h"

#include <algorithm>

#include "core/base/hash.h"

namespace edl {

std::string FileSystem::checksum(const std::string& path) {
  constexpr int64_t buffer_bytes = int64_t{256} * 1024;
  const std::unique_ptr<InputFile> file = open(path);
  Hasher hasher;
  std::vector<std::byte> buffer;
  for (int64_t offset = 0; offset < file->size(); offset += buffer_bytes) {
    buffer.resize(std::min(buffer_bytes, file->size() - offset));
    file->read(offset, buffer);
    hasher.add(buffer);
  }
  return hasher.hex();
}

}  // namespace edl
