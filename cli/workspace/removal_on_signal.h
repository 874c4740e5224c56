#pragma once

#include <string>

namespace edl {

/// While this object lives, SIGINT, SIGTERM and SIGHUP remove the file at `path` before their
/// previous action runs. Several such objects must be destroyed in reverse order of creation.
class RemovalOnSignal {
 public:
  explicit RemovalOnSignal(std::string path);
  ~RemovalOnSignal();
  RemovalOnSignal(const RemovalOnSignal&) = delete;
  RemovalOnSignal& operator=(const RemovalOnSignal&) = delete;

 private:
  static void remove_and_pass_on(int signal);

  std::string path_;
  const RemovalOnSignal* older_;  // The live object that was created before this one, or null.
};

}  // namespace edl
