// Who may ask a command's HTTP server, as the command line and the environment say.
#pragma once

#include <string>
#include <vector>

#include "cli/terminal/command.h"
#include "transport/http/http_access.h"
#include "transport/http/listener.h"

namespace edl {

struct AccessArguments {
  void add_to(std::vector<Argument>& arguments);

  /// Throws a UserError if other hosts could reach `address` with no token, unless that is waived.
  [[nodiscard]] HttpAccess access_to(const ListenAddress& address) const;

  std::string token_file;
  bool no_auth = false;
};

}  // namespace edl
