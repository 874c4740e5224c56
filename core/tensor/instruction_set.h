// The SIMD instruction set that kernels use, which the environment variable `EDL_ISA` can choose.
// The choice affects only speed: results are bit-identical.
#pragma once

#include <cstdint>
#include <string_view>

namespace edl {

enum class InstructionSet : uint8_t { avx2, avx512 };

[[nodiscard]] InstructionSet widest_instruction_set();

/// Parses a value of `EDL_ISA` for a CPU whose widest set is `widest`. An empty name gives
/// `widest`. Throws a UserError for an unknown value, and for a set that the CPU lacks.
[[nodiscard]] InstructionSet parse_instruction_set(std::string_view name, InstructionSet widest);

/// The set in use. The first call reads `EDL_ISA`, and throws if its value is refused.
InstructionSet instruction_set();

/// Switches the whole process, which lets tests compare the sets. No kernel may be running.
void use_instruction_set(InstructionSet set);

}  // namespace edl
