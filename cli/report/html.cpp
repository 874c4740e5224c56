#include "cli/report/html.h"

#include <fmt/core.h>

#include "core/base/utf8.h"

namespace edl {

std::string html_escaped(std::string_view text) {
  std::string escaped;
  for (const char letter : with_bytes_escaped(text)) {  // Escapes bytes that are not UTF-8.
    const bool is_control =
        static_cast<unsigned char>(letter) < ' ' && letter != '\n' && letter != '\t';
    if (is_control) {
      escaped += fmt::format("\\x{:02x}", int{letter});
    } else if (std::string_view("<>&\"'").find(letter) != std::string_view::npos) {
      escaped += fmt::format("&#{};", int{letter});
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

std::string element(std::string_view name, std::string_view inner, std::string_view attributes) {
  return fmt::format("<{0}{1}{2}>{3}</{0}>", name, attributes.empty() ? "" : " ", attributes,
                     inner);
}

// In this file, `style` is an element's CSS classes, and not an inline style.
std::string element_with_class(std::string_view name, std::string_view style,
                               std::string_view inner) {
  return element(name, inner, fmt::format(R"(class="{}")", style));
}

std::string cell(std::string_view text) { return element("td", html_escaped(text)); }

std::string heading(std::string_view text) { return element("th", html_escaped(text)); }

std::string remark(std::string_view text) {
  return element_with_class("p", "remark", html_escaped(text));
}

// A legend entry: the text, after a square in the colour of the CSS class `style`.
std::string coloured(std::string_view text, std::string_view style) {
  return element_with_class(
      "span", "named",
      element_with_class("i", fmt::format("key {}", style), "") + html_escaped(text));
}

std::string table_of(std::string_view headings, std::string_view rows, std::string_view style) {
  const std::string parts = element("thead", element("tr", headings)) + element("tbody", rows);
  return element_with_class("div", "scroll", element_with_class("table", style, parts)) + '\n';
}

std::string collapsible(std::string_view summary, std::string_view body, bool open) {
  return element("details", element("summary", summary).append(body), open ? "open" : "") + '\n';
}

}  // namespace edl
