#pragma once

#if defined(__SSE__)
#include <xmmintrin.h>
#endif

namespace edl {

/// Makes this thread treat denormal floats as zero until the scope ends. Denormals are up to a
/// hundred times slower, and an optimizer's decaying state is full of them.
class FlushDenormals {
#if defined(__SSE__)
 public:
  FlushDenormals() { _mm_setcsr(saved_ | flush_results | flush_operands); }
  ~FlushDenormals() { _mm_setcsr(saved_); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  static constexpr unsigned flush_results = 0x8000;
  static constexpr unsigned flush_operands = 0x0040;

  unsigned saved_ = _mm_getcsr();
#endif
};

}  // namespace edl
