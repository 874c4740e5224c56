// Access control for a command's HTTP server, from `--token-file`, `--no-auth` and EDL_TOKEN.
#pragma once

#include <string>
#include <vector>

#include "cli/terminal/command.h"
#include "transport/http/http_access.h"
#include "transport/http/listener.h"

namespace edl {

struct AccessArguments {
  void add_to(std::vector<Argument>& arguments);

  /// Throws a UserError if other hosts could reach `address` with no token, unless `no_auth`.
  [[nodiscard]] HttpAccess access_to(const ListenAddress& address) const;

  std::string token_file;
  bool no_auth = false;
};

}  // namespace edl
