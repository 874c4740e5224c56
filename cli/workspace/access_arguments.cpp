#include "cli/workspace/access_arguments.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "core/base/text.h"
#include "transport/machine.h"

namespace edl {
namespace {

constexpr size_t max_token_bytes = 4096;

/// Reads only enough to tell that a token is too long, since the file may be an endless pipe.
std::string read_token_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(2 * max_token_bytes, '\0');
  if (file) file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad()) {
    const std::string cause = lowercase(std::generic_category().message(errno));
    throw command_error(fmt::format("cannot read the token file {}: {}", backticked(path), cause),
                        "name a file that holds the token");
  }
  text.resize(file.gcount());
  return text;
}

/// Trims and validates a token. The token is a secret, so errors name only its `source`.
std::string checked_token(std::string text, const std::string& source) {
  absl::StripAsciiWhitespace(&text);
  if (text.empty() || text.size() > max_token_bytes ||
      !std::ranges::all_of(text, absl::ascii_isgraph)) {
    throw command_error(fmt::format("{} holds no token: one word of ASCII, of at most {} bytes",
                                    backticked(source), with_commas(max_token_bytes)),
                        "`head -c 24 /dev/urandom | base64` makes one");
  }
  return text;
}

}  // namespace

void AccessArguments::add_to(std::vector<Argument>& arguments) {
  arguments.push_back({"--token-file FILE", &token_file,
                       "HTTP requests must bear this token. EDL_TOKEN does the same."});
  arguments.push_back({"--no-auth", &no_auth, "Answer anyone over HTTP, even beyond loopback."});
}

HttpAccess AccessArguments::access_to(const ListenAddress& address) const {
  if (no_auth && !token_file.empty()) {
    throw command_error("`--token-file` and `--no-auth` contradict each other", "leave one out");
  }
  if (no_auth) return {.allows_anyone = true};
  if (!token_file.empty()) return {.token = checked_token(read_token_file(token_file), token_file)};
  if (const std::string token = environment_text("EDL_TOKEN"); !token.empty())
    return {.token = checked_token(token, "EDL_TOKEN")};
  if (address.is_loopback()) return {};  // Loopback needs no token.
  throw command_error(
      fmt::format("other hosts can reach {}, so it needs a token", address.text()),
      "give one with `--token-file FILE` or EDL_TOKEN, or waive it with `--no-auth`");
}

}  // namespace edl
