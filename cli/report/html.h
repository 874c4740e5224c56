// Helpers that build HTML as strings.
#pragma once

#include <string>
#include <string_view>

namespace edl {

/// Escapes any bytes for use in an element or in a quoted attribute.
std::string html_escaped(std::string_view text);

/// `<name attributes>inner</name>`. Neither `inner` nor `attributes` is escaped.
std::string element(std::string_view name, std::string_view inner,
                    std::string_view attributes = "");

/// An element of the CSS classes `style`. `inner` is not escaped.
std::string element_with_class(std::string_view name, std::string_view style,
                               std::string_view inner);

// The next four functions escape their text. `cell` gives a `<td>`, and `heading` a `<th>`.
std::string cell(std::string_view text);
std::string heading(std::string_view text);
/// A line of small print.
std::string remark(std::string_view text);
/// Text after a square in the colour of the CSS class `style`.
std::string coloured(std::string_view text, std::string_view style);

/// A table that scrolls sideways in a narrow window. `headings` is the HTML of the header's cells,
/// and `rows` is a series of `<tr>` elements.
std::string table_of(std::string_view headings, std::string_view rows, std::string_view style);

/// `body`, folded away behind `summary` unless it is `open`. Neither is escaped.
std::string collapsible(std::string_view summary, std::string_view body, bool open = false);

}  // namespace edl
