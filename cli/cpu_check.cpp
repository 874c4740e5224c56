// On a CPU older than the build's -march, prints a message instead of dying of SIGILL.
#if defined(__x86_64__)

#include <cstdio>
#include <cstdlib>

namespace {

// This check runs before any other initialiser, and is compiled for the oldest x86-64.
[[gnu::constructor(101), gnu::target("arch=x86-64")]] void refuse_old_cpu() {
  __builtin_cpu_init();
  const char* missing = nullptr;
#ifdef __AVX512F__
  if (!__builtin_cpu_supports("avx512f")) missing = "AVX-512";
#endif
#ifdef __BMI2__
  if (!__builtin_cpu_supports("bmi2")) missing = "BMI2";
#endif
#ifdef __FMA__
  if (!__builtin_cpu_supports("fma")) missing = "FMA";
#endif
#ifdef __AVX2__
  if (!__builtin_cpu_supports("avx2")) missing = "AVX2";
#endif
#ifdef __AVX__
  if (!__builtin_cpu_supports("avx")) missing = "AVX";
#endif
#ifdef __SSE4_2__
  if (!__builtin_cpu_supports("sse4.2")) missing = "SSE4.2";
#endif
  if (missing == nullptr) return;
  std::fprintf(stderr,
               "error: this edl was built for " EDL_ARCH
               ", and this CPU lacks %s\n"
               "hint: build it here with `cmake --preset default -DEDL_ARCH=native`\n",
               missing);
  std::_Exit(1);
}

}  // namespace

#endif
