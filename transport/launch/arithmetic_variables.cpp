#include "transport/launch/arithmetic_variables.h"

#include <cstring>
#include <initializer_list>

#include <sys/auxv.h>
#include <unistd.h>

// This code runs before any library's initialiser, and before the check that the CPU is new enough.
#if defined(__x86_64__)
#define EDL_FOR_ANY_CPU [[gnu::target("arch=x86-64")]]
#else
#define EDL_FOR_ANY_CPU
#endif

namespace edl {

EDL_FOR_ANY_CPU bool steers_arithmetic(const char* variable) {
  // The variables of the OpenMP runtimes, oneDNN, libjpeg-turbo and the loader.
  for (const char* prefix : {"OMP_", "GOMP_", "KMP_", "LIBOMP_", "DNNL_", "ONEDNN_", "MKLDNN_",
                             "JSIMD_", "LD_HWCAP_MASK=", "GLIBC_TUNABLES="}) {
    if (std::strncmp(variable, prefix, std::strlen(prefix)) != 0) continue;
    // Only `glibc.cpu` picks among libm's functions. The other tunables concern memory and locks.
    return std::strcmp(prefix, "GLIBC_TUNABLES=") != 0 ||
           __builtin_strstr(variable, "glibc.cpu.") != nullptr;
  }
  return false;
}

EDL_FOR_ANY_CPU void restart_without_arithmetic_variables(int /*count*/, char** words,
                                                          char** variables) {
  char** end = variables;
  for (char** variable = variables; *variable != nullptr; ++variable) {
    if (!steers_arithmetic(*variable)) *end++ = *variable;
  }
  if (*end == nullptr) return;
  *end = nullptr;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the path that was run, which names the process.
  ::execve(reinterpret_cast<const char*>(::getauxval(AT_EXECFN)), words, variables);
  ::execve("/proc/self/exe", words, variables);
}

}  // namespace edl
