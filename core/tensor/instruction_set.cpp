// Chooses between the AVX2 and the AVX-512 kernels, by the CPU or the variable `EDL_ISA`.
#include "core/tensor/instruction_set.h"

#include <atomic>
#include <cstdlib>
#include <string>

#include "core/base/error.h"
#include "core/tensor/product_kernels.h"

namespace edl {
namespace {

std::atomic<InstructionSet>& chosen_instruction_set() {
  static std::atomic<InstructionSet> set = [] {
    const char* name = std::getenv("EDL_ISA");
    return parse_instruction_set(name == nullptr ? "" : name, widest_instruction_set());
  }();
  return set;
}

}  // namespace

InstructionSet widest_instruction_set() {
  return __builtin_cpu_supports("avx512f") ? InstructionSet::avx512 : InstructionSet::avx2;
}

InstructionSet parse_instruction_set(std::string_view name, InstructionSet widest) {
  if (name.empty()) return widest;
  if (name == "avx2") return InstructionSet::avx2;
  if (name != "avx512") {
    throw UserError(
        {.code = "invalid_environment",
         .message = "`EDL_ISA` is `" + std::string(name) + "`, but must be `avx2` or `avx512`",
         .hint = "unset it to use the widest vectors that the CPU has"});
  }
  if (widest != InstructionSet::avx512) {
    throw UserError({.code = "invalid_environment",
                     .message = "`EDL_ISA` is `avx512`, but this CPU has no AVX-512",
                     .hint = "unset it: the results are the same with AVX2"});
  }
  return InstructionSet::avx512;
}

InstructionSet instruction_set() { return chosen_instruction_set(); }

void use_instruction_set(InstructionSet set) {
  EDL_ASSERT(set <= widest_instruction_set());
  chosen_instruction_set() = set;
}

const products::Kernels& products::kernels() {
  return instruction_set() == InstructionSet::avx512 ? avx512_kernels : avx2_kernels;
}

}  // namespace edl
