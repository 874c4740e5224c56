// Reads /proc to see early that a child process is dying. `waitpid` reports it only once the
// kernel has freed the process's memory.
#include "transport/launch/exit_watch.h"

#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

namespace edl {
namespace {

constexpr std::chrono::milliseconds time_between_looks{10};

// Fields of /proc/PID/stat, as proc(5) numbers them. Field 2, the process's name, may contain
// spaces, so parsing starts after it.
constexpr size_t first_field_after_name = 3;
constexpr size_t flags_field = 9;
constexpr size_t exit_code_field = 52;
constexpr unsigned long exiting_flag = 0x4;  // The kernel's PF_EXITING.

}  // namespace

// Returns the dying child's `waitpid` status, only once, and only if it is not 0.
std::optional<int> ExitWatch::poll() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_look_) return std::nullopt;
  next_look_ = now + time_between_looks;

  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(pid_) + "/stat"), line);
  std::istringstream words(line.substr(line.rfind(')') + 1));
  const std::vector<std::string> fields(std::istream_iterator<std::string>(words), {});
  if (fields.size() <= exit_code_field - first_field_after_name) return std::nullopt;
  const int status = std::stoi(fields[exit_code_field - first_field_after_name]);
  const bool is_exiting =
      (std::stoul(fields[flags_field - first_field_after_name]) & exiting_flag) != 0;
  if (!is_exiting || status == 0) return std::nullopt;
  next_look_ = std::chrono::steady_clock::time_point::max();
  return status;
}

}  // namespace edl
