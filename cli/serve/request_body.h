// What the bodies of /predict and of /v2's inference share: their limits, their JSON and images.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/formats/json_syntax.h"

namespace edl {

// docs/serving.md lists these limits. Those on values bound the memory that a request of any shape
// can take.
inline constexpr int64_t max_request_records = 10'000;
inline constexpr int64_t max_request_values = 4'000'000;
inline constexpr int64_t max_answer_values = 4'000'000;

/// Throws a UserError, which is answered with status 400.
[[noreturn]] void refuse_request(std::string message, std::string hint);
/// Throws status 413 if a request has more than `limit` of `noun`.
void expect_at_most(int64_t count, int64_t limit, std::string_view noun);

/// A copy to parse in place, without a byte order mark. Throws a UserError if it cannot be JSON.
std::string json_of_body(std::string_view body, std::string_view hint);

/// Gives the events of `json` to a RapidJSON handler, which throws what it cannot take.
template <typename Handler>
void parse_request_json(std::string& json, Handler& handler, std::string_view hint) {
  rapidjson::Reader parser;
  const rapidjson::ParseResult result = parse_json_in_place(parser, json, handler);
  if (result.IsError())
    refuse_request("the body is not JSON " + json_syntax_problem(result), std::string(hint));
}

/// The bytes of an image in base64, or in a `data:` URL. `record` counts from 1, for the error.
std::string image_from_base64(std::string_view text, int64_t record);

}  // namespace edl
