// Size limits, JSON parsing and image decoding for the HTTP request bodies of both /predict and
// /v2 (the Open Inference Protocol).
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/formats/json_syntax.h"

namespace edl {

// docs/serving.md lists these limits. The two limits on values (single numbers or strings) bound
// the memory that a request of any shape can take.
inline constexpr int64_t max_request_records = 10'000;
inline constexpr int64_t max_request_values = 4'000'000;
inline constexpr int64_t max_answer_values = 4'000'000;

/// Throws a UserError, which is answered with status 400.
[[noreturn]] void refuse_request(std::string message, std::string hint);
/// Throws status 413 if `count` exceeds `limit`. `noun` names what is counted, such as "record".
void expect_at_most(int64_t count, int64_t limit, std::string_view noun);

/// A copy of `body` to parse in place, without a byte order mark. Throws a UserError if the body
/// cannot be JSON in UTF-8.
std::string json_of_body(std::string_view body, std::string_view hint);

/// Parses `json` with a RapidJSON SAX handler, which throws on any value that it does not accept.
template <typename Handler>
void parse_request_json(std::string& json, Handler& handler, std::string_view hint) {
  rapidjson::Reader parser;
  const rapidjson::ParseResult result = parse_json_in_place(parser, json, handler);
  if (result.IsError())
    refuse_request("the body is not JSON " + json_syntax_problem(result), std::string(hint));
}

/// Decodes an image from base64 or a `data:` URL. `record`, counted from 1, is for error messages.
std::string image_from_base64(std::string_view text, int64_t record);

}  // namespace edl
