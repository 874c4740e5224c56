// The entry point that libFuzzer calls, or replay.cpp in a build without libFuzzer.
#include "tests/fuzz/driver/entry.h"

#include "core/base/error.h"
#include "tests/fuzz/fuzz_target.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    edl::fuzz::run({reinterpret_cast<const char*>(data), size});
  } catch (const edl::UserError&) {
    return 0;
  } catch (const edl::IoError&) {
    return 0;
  }
  return 0;
}
