// XXH3, for checksums, digests and ids. Not for secrets.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace edl {

uint64_t hash_bytes(std::span<const std::byte> bytes, uint64_t seed = 0);
uint64_t hash_text(std::string_view text, uint64_t seed);
/// Equals `hash_text(text, 0)`, and is faster.
uint64_t hash_text(std::string_view text);

/// The hash that turns an id's text into 64 bits (`hash_text`). Checkpoints record this name, since
/// their embedding rows would belong to other ids under another hash.
inline constexpr std::string_view id_hash_name = "xxh3_64";

/// XXH3-128 over a stream.
class Hasher {
 public:
  Hasher();

  void add(std::span<const std::byte> bytes);
  /// Adds the length too, so that ("ab", "c") and ("a", "bc") differ.
  void add_text(std::string_view text);
  void add_number(uint64_t number);

  [[nodiscard]] std::string hex() const;  // 32 digits.

 private:
  std::unique_ptr<void, void (*)(void*)> state_;
};

}  // namespace edl
