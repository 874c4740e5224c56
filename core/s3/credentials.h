// Keeps AWS's credentials out of job files and command lines, whose text is copied into logs,
// output folders and checkpoints.
#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>

namespace edl {

inline constexpr std::array secret_aws_variables = {"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"};

/// Throws a UserError saying that `subject` holds credentials. The message never quotes them.
[[noreturn]] void refuse_credentials(std::string_view subject);

/// Whether the text has a URL with credentials, as in `s3://KEY:SECRET@bucket` or in its query.
bool holds_credentials(std::string_view text);

/// This process's environment variables that give the S3 endpoint, the region and the credentials.
std::map<std::string, std::string> aws_variables();

}  // namespace edl
