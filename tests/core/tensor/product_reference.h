// What the tests of products and convolutions share.
#pragma once

#include "core/tensor/instruction_set.h"
#include "tests/core/tensor/same_bits.h"

namespace edl::test::kernels {

/// Runs `check` with each thread count, under each instruction set that this CPU has.
inline void on_each_machine(const std::function<void()>& check) {
  const InstructionSet before = instruction_set();
  for (const InstructionSet set : {InstructionSet::avx2, InstructionSet::avx512}) {
    if (set > widest_instruction_set()) continue;
    const bool avx512 = set == InstructionSet::avx512;
    CAPTURE(avx512);
    use_instruction_set(set);
    with_each_thread_count(check);
  }
  use_instruction_set(before);
}

/// Random numbers, of which only about `share` are not 0 or -0.
inline Numbers thinned_numbers(int64_t count, uint64_t seed, float share) {
  Numbers numbers = random_numbers(count, seed);
  const RandomKey key = RandomKey(seed).with("kept");
  for (int64_t i = 0; i < count; ++i) {
    if (key.uniform(i) >= share) numbers[i] *= 0;
  }
  return numbers;
}

/// What follows a chain.
inline float finished(float chain, float bias = 0, bool relu = false) {
  const float value = (chain == 0 ? 0 : chain) + bias;
  return relu && value < 0 ? 0 : value;
}

}  // namespace edl::test::kernels
