#include "core/s3/credentials.h"

#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"

namespace edl {
namespace {

/// Whether `rest`, the text after a URL's `://`, starts with `KEY@` or `KEY:SECRET@`. A secret may
/// hold slashes, so the `@` may follow the first slash if a colon precedes that slash. A bucket's
/// name has no colon.
bool has_user_part(std::string_view rest) {
  const std::string_view url = rest.substr(0, rest.find_first_of(" \t\r\n\"'"));
  const size_t at = url.find('@');
  return at != std::string_view::npos && std::min(at, url.find(':')) < url.find('/');
}

}  // namespace

void refuse_credentials(std::string_view subject) {
  throw command_error(
      fmt::format("{} holds credentials, which would reach logs and checkpoints", subject),
      "write `s3://BUCKET/KEY`, and export `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY` or use "
      "`~/.aws/credentials`");
}

bool holds_credentials(std::string_view text) {
  const std::string lower = lowercase(text);
  for (const std::string_view scheme : {"s3://", "s3a://", "s3n://"}) {
    for (size_t at = lower.find(scheme); at != std::string::npos; at = lower.find(scheme, at + 1)) {
      constexpr size_t max_url_bytes = 4096;
      if (has_user_part(std::string_view(lower).substr(at + scheme.size(), max_url_bytes)))
        return true;
    }
  }
  constexpr std::array parameters = {
      "x-amz-signature=", "x-amz-credential=", "awsaccesskeyid=",    "access_key=",
      "secret_key=",      "session_token=",    "aws_access_key_id=", "aws_secret_access_key="};
  return std::ranges::any_of(parameters, [&](const std::string& parameter) {
    return lower.find('?' + parameter) != std::string::npos ||
           lower.find('&' + parameter) != std::string::npos;
  });
}

std::map<std::string, std::string> aws_variables() {
  std::map<std::string, std::string> variables;
  for (const char* name : {"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_REGION",
                           "AWS_DEFAULT_REGION", "AWS_EC2_METADATA_DISABLED", "AWS_MAX_ATTEMPTS",
                           "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}) {
    if (const char* value = secure_getenv(name)) variables[name] = value;
  }
  // These variables are passed to other hosts. A session token is valid only with its own access
  // key, so a key without a token gets an empty token, which overrides any that such a host has.
  if (variables.contains("AWS_ACCESS_KEY_ID")) variables.try_emplace("AWS_SESSION_TOKEN");
  return variables;
}

}  // namespace edl
