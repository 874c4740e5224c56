#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace edl {

/// A queue of short messages from one process to another, laid out in memory that both map. Zeroed
/// memory is an empty ring. If the writer dies during `write`, the reader sees none of the message.
class Ring {
 public:
  /// False when there is no room.
  bool write(std::string_view message) {
    const uint64_t end = written_.load(std::memory_order_relaxed);
    const auto size = static_cast<uint32_t>(message.size());
    const uint64_t waiting = end - read_.load(std::memory_order_acquire);
    if (waiting + sizeof size + message.size() > capacity) return false;
    copy_in(end, {reinterpret_cast<const char*>(&size), sizeof size});
    copy_in(end + sizeof size, message);
    written_.store(end + sizeof size + size);
    return true;
  }

  /// False when the ring is empty.
  bool read(std::string& message) {
    if (empty()) return false;
    const uint64_t start = read_.load(std::memory_order_relaxed);
    uint32_t size = 0;
    copy_out(start, reinterpret_cast<char*>(&size), sizeof size);
    message.resize(std::min<size_t>(size, capacity));
    copy_out(start + sizeof size, message.data(), message.size());
    read_.store(std::min(start + sizeof size + size, written_.load()), std::memory_order_release);
    return true;
  }

  [[nodiscard]] bool empty() const {
    return written_.load() == read_.load(std::memory_order_relaxed);
  }

  // Before it sleeps, the reader sets `reader_sleeps_` and then checks for messages again. The
  // writer writes a message and then checks the flag. All these accesses are sequentially
  // consistent, so at least one side sees the other's store, and no wake-up is lost.
  void set_reader_sleeps(bool sleeps) { reader_sleeps_.store(sleeps); }
  [[nodiscard]] bool take_reader_sleeps_flag() {
    return reader_sleeps_.load() && reader_sleeps_.exchange(false);
  }

 private:
  static constexpr size_t capacity = 32768;

  void copy_in(uint64_t position, std::string_view bytes) {
    const size_t offset = position % capacity;
    const size_t head = std::min(bytes.size(), capacity - offset);
    std::memcpy(&bytes_[offset], bytes.data(), head);
    std::memcpy(bytes_.data(), bytes.data() + head, bytes.size() - head);
  }

  void copy_out(uint64_t position, char* bytes, size_t size) const {
    const size_t offset = position % capacity;
    const size_t head = std::min(size, capacity - offset);
    std::memcpy(bytes, &bytes_[offset], head);
    std::memcpy(bytes + head, bytes_.data(), size - head);
  }

  alignas(64) std::atomic<uint64_t> written_;  // Bytes ever written; `read_` is bytes ever read.
  std::atomic<bool> reader_sleeps_;
  alignas(64) std::atomic<uint64_t> read_;
  alignas(64) std::array<char, capacity> bytes_;
};

}  // namespace edl
