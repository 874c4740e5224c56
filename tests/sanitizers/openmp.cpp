// Debian's OpenMP runtime is not built for ThreadSanitizer, which therefore sees no order between a
// parallel region and the code around it, and reports every kernel. This takes the place of the
// runtime's entry point, for oneDNN too, and states that order with atomics. The threads of one
// region stay unordered, so a race between them is still reported.
#include <atomic>

#include <dlfcn.h>

namespace {

using Body = void (*)(void*);

struct Region {
  Body body;
  void* data;
  std::atomic<bool> has_begun = false;
  std::atomic<int> threads_done = 0;
};

void run_thread_of(void* argument) {
  auto* region = static_cast<Region*>(argument);
  static_cast<void>(region->has_begun.load(std::memory_order_acquire));
  region->body(region->data);
  region->threads_done.fetch_add(1, std::memory_order_release);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): the runtime fixes the name.
extern "C" void GOMP_parallel(Body body, void* data, unsigned threads, unsigned flags) {
  static const auto runtimes_own =
      reinterpret_cast<decltype(&GOMP_parallel)>(::dlsym(RTLD_NEXT, "GOMP_parallel"));
  Region region{.body = body, .data = data};
  region.has_begun.store(true, std::memory_order_release);
  runtimes_own(run_thread_of, &region, threads, flags);
  static_cast<void>(region.threads_done.load(std::memory_order_acquire));
}
