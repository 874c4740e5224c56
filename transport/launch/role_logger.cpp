// The logger of a role, which is a master, parameter server or worker process. It writes to stderr,
// which the launcher has redirected to the process's log file.
#include "transport/launch/role_logger.h"

#include <array>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace edl {
namespace {

class RoleLogger final : public Logger {
 public:
  explicit RoleLogger(bool verbose)
      : logger_("edl", std::make_shared<spdlog::sinks::stderr_sink_mt>()) {
    logger_.set_pattern("[%Y-%m-%d %T.%e] [pid %P] %l: %v");
    logger_.set_level(verbose ? spdlog::level::debug : spdlog::level::info);
  }

  void write(LogLevel level, std::string_view line) override {
    constexpr std::array levels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                   spdlog::level::err};
    logger_.log(levels.at(static_cast<size_t>(level)), spdlog::string_view_t(line));
  }

 private:
  spdlog::logger logger_;
};

}  // namespace

std::unique_ptr<Logger> make_role_logger(bool verbose) {
  return std::make_unique<RoleLogger>(verbose);
}

}  // namespace edl
