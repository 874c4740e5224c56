// Parses the JSON text of records, both in data files and in prediction requests.
#pragma once

#include <string>

#include <rapidjson/reader.h>

namespace edl {

/// A parse error in words, such as "at byte 7: invalid value".
std::string json_syntax_problem(const rapidjson::ParseResult& result);

/// Parses `text` and calls the RapidJSON SAX `handler`. Strings are unescaped in place. Numbers are
/// passed on as text, and Python's NaN and Infinity count as numbers too.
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
