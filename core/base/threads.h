#pragma once

#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace edl {

/// Runs `work(index)` on `threads` threads, of which number 0 is the caller's. Waits for them all,
/// and rethrows the first exception.
template <typename Work>
void run_on_threads(int threads, const Work& work) {
  std::mutex mutex;
  std::exception_ptr failure;
  const auto guarded = [&](int index) {
    try {
      work(index);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (!failure) failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> others;
    for (int index = 1; index < threads; ++index) others.emplace_back(guarded, index);
    guarded(0);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace edl
