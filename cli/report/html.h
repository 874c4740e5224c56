#pragma once

#include <string>
#include <string_view>

namespace edl {

/// Escapes any bytes for use in an element or in a quoted attribute.
std::string html_text(std::string_view text);

/// `<name attributes>inner</name>`. Neither `inner` nor `attributes` is escaped.
std::string element(std::string_view name, std::string_view inner,
                    std::string_view attributes = "");

}  // namespace edl
