// JSON text as records are read from it, in files and in requests.
#pragma once

#include <string>

#include <rapidjson/reader.h>

namespace edl {

/// A parse error in words, such as "at byte 7: invalid value".
std::string json_syntax_problem(const rapidjson::ParseResult& result);

/// Gives a RapidJSON handler the events of `text`, whose strings are unescaped in place. Numbers
/// stay as they are written, and Python's NaN and Infinity are numbers too.
template <typename Handler>
rapidjson::ParseResult parse_json_in_place(rapidjson::Reader& parser, std::string& text,
                                           Handler& handler) {
  constexpr unsigned flags = unsigned{rapidjson::kParseInsituFlag} |
                             unsigned{rapidjson::kParseNumbersAsStringsFlag} |
                             unsigned{rapidjson::kParseNanAndInfFlag};
  rapidjson::InsituStringStream stream(text.data());
  return parser.Parse<flags>(stream, handler);
}

}  // namespace edl
