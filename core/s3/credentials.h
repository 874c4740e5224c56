// Keeps AWS's credentials out of jobs and commands, whose text reaches logs, runs and checkpoints.
#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>

namespace edl {

inline constexpr std::array secret_aws_variables = {"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"};

/// Throws a UserError that starts with `subject` and quotes nothing.
[[noreturn]] void refuse_credentials(std::string_view subject);

/// Whether the text has a URL such as `s3://KEY:SECRET@bucket`, or one with a key in its query.
bool holds_credentials(std::string_view text);

/// The variables of this process that name the endpoint, the region and the credentials.
std::map<std::string, std::string> aws_variables();

}  // namespace edl
