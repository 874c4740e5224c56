#pragma once

#include <string>

namespace edl {

/// While this object lives, SIGINT, SIGTERM and SIGHUP remove a file before their previous action
/// runs. Only one such object may exist at a time.
class RemovalOnSignal {
 public:
  explicit RemovalOnSignal(std::string path);
  ~RemovalOnSignal();
  RemovalOnSignal(const RemovalOnSignal&) = delete;
  RemovalOnSignal& operator=(const RemovalOnSignal&) = delete;

 private:
  std::string path_;
};

}  // namespace edl
