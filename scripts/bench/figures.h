// What the benchmarks of embedding tables share.
#pragma once

#include <fstream>
#include <string>
#include <string_view>

#include <fmt/core.h>

#include "core/optim/optimizer.h"

namespace edl {

inline Optimization adagrad() {
  Problems problems;
  return read_optimization(config::parse_value("{name='adagrad'}"), config::parse_value("{}"),
                           problems);
}

/// A figure of /proc/self/status, such as `VmRSS:`, in bytes.
inline double memory_figure(const std::string& name) {
  std::ifstream status("/proc/self/status");
  double kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == name) status >> kilobytes;
  }
  return kilobytes * 1024;
}

/// Prints a figure beside its target, and returns whether it meets that.
inline bool at_most(std::string_view what, double measured, double target) {
  fmt::print("{:<52}{:>9.1f}   target {:g} or less{}\n", what, measured, target,
             measured <= target ? "" : "   MISSED");
  return measured <= target;
}

}  // namespace edl
