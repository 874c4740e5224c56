#include "core/base/hash.h"

#include <fmt/core.h>

// Inlined, xxHash uses this build's vector instructions and not the baseline of the system library.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/base/error.h"

namespace edl {
namespace {

XXH3_state_t* as_hash_state(void* state) { return static_cast<XXH3_state_t*>(state); }

}  // namespace

// Not inlined, so that flattening `hash_text` leaves the code for long texts out of it.
[[gnu::noinline]] uint64_t hash_bytes(std::span<const std::byte> bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

uint64_t hash_text(std::string_view text, uint64_t seed) {
  return hash_bytes(std::as_bytes(std::span(text)), seed);
}

[[gnu::flatten]] uint64_t hash_text(std::string_view text) {
  // Most texts are short ids. Given this bound, the compiler keeps only xxHash's code for those.
  constexpr size_t max_short_bytes = 16;
  if (text.size() <= max_short_bytes) [[likely]]
    return XXH3_64bits(text.data(), text.size());
  return hash_text(text, 0);
}

Hasher::Hasher()
    : state_(XXH3_createState(), [](void* state) { XXH3_freeState(as_hash_state(state)); }) {
  EDL_ASSERT(state_ != nullptr);
  XXH3_128bits_reset(as_hash_state(state_.get()));
}

void Hasher::add(std::span<const std::byte> bytes) {
  XXH3_128bits_update(as_hash_state(state_.get()), bytes.data(), bytes.size());
}

void Hasher::add_text(std::string_view text) {
  add_number(text.size());
  add(std::as_bytes(std::span(text)));
}

void Hasher::add_number(uint64_t number) { add(std::as_bytes(std::span(&number, 1))); }

std::string Hasher::hex() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(as_hash_state(state_.get()));
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace edl
