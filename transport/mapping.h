#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "core/base/descriptor.h"

namespace edl {

/// Memory that processes of one host share. It is an anonymous file (a memfd), so it is freed when
/// the last process that uses it exits.
class Mapping {
 public:
  enum class Access : uint8_t { read, write };

  /// Pages cost memory only once they are touched. Null when the system refuses.
  static std::shared_ptr<Mapping> create(const char* label, size_t bytes);
  /// Maps what another process of this user has created. Null when the system refuses.
  static std::shared_ptr<Mapping> open(int pid, int descriptor, Access access);

  Mapping(Descriptor file, std::span<std::byte> bytes) : file_(std::move(file)), bytes_(bytes) {}
  ~Mapping();

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  /// The descriptor that other processes pass to `open`. Only the creator has one.
  [[nodiscard]] int descriptor() const { return file_.get(); }

 private:
  Descriptor file_;
  std::span<std::byte> bytes_;
};

/// Opens a descriptor of another process, through /proc.
Descriptor open_descriptor_of(int pid, int descriptor, int flags);

}  // namespace edl
