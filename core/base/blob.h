#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>

#include "core/base/error.h"

namespace edl {

/// Every buffer starts on a cache line, so that vectorised results never depend on its address.
inline constexpr size_t blob_alignment = 64;

/// Bytes with shared ownership. The code that allocates a blob fills it, and the blob is immutable
/// once shared, so another thread or process can read it in place.
class Blob {
 public:
  Blob() = default;
  Blob(std::shared_ptr<std::byte> data, size_t size) : data_(std::move(data)), size_(size) {}

  [[nodiscard]] std::byte* data() const { return data_.get(); }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  template <typename T>
  [[nodiscard]] std::span<T> as() const {
    return {reinterpret_cast<T*>(data()), size_ / sizeof(T)};
  }

  /// The slice keeps the whole blob alive.
  [[nodiscard]] Blob slice(size_t offset, size_t size) const {
    EDL_ASSERT(offset <= size_ && size <= size_ - offset);
    return {std::shared_ptr<std::byte>(data_, data() + offset), size};
  }

 private:
  std::shared_ptr<std::byte> data_;
  size_t size_ = 0;
};

/// A thread-safe source of uninitialised, aligned blobs. A blob may outlive its allocator.
class Allocator {
 public:
  virtual ~Allocator() = default;

  [[nodiscard]] virtual Blob allocate(size_t bytes) = 0;

  template <typename T>
  [[nodiscard]] Blob copy_of(std::span<T> values) {
    Blob blob = allocate(values.size_bytes());
    if (!blob.empty()) std::memcpy(blob.data(), values.data(), blob.size());
    return blob;
  }
};

class HeapAllocator final : public Allocator {
 public:
  [[nodiscard]] Blob allocate(size_t bytes) override {
    constexpr std::align_val_t alignment{blob_alignment};
    auto* data = static_cast<std::byte*>(::operator new(bytes, alignment));
    return {{data, [](std::byte* block) { ::operator delete(block, alignment); }}, bytes};
  }
};

}  // namespace edl
