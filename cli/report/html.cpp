#include "cli/report/html.h"

#include <fmt/core.h>

#include "core/base/utf8.h"

namespace edl {

std::string html_text(std::string_view text) {
  std::string escaped;
  for (const char letter : with_bytes_escaped(text)) {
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

}  // namespace edl
