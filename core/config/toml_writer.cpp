#include <algorithm>

#include <fmt/core.h>

#include "core/config/node.h"

namespace edl::config {
namespace {

std::string toml_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (letter == '"' || letter == '\\') {
      quoted += {'\\', letter};
    } else if (letter == '\n' || letter == '\t') {
      quoted += letter == '\n' ? "\\n" : "\\t";
    } else if (byte < 0x20 || byte == 0x7F) {
      quoted += fmt::format("\\u{:04X}", byte);
    } else {
      quoted += letter;
    }
  }
  return quoted + '"';
}

std::string toml_key(const std::string& name) {
  constexpr std::string_view bare_letters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
  const bool bare = !name.empty() && name.find_first_not_of(bare_letters) == std::string::npos;
  return bare ? name : toml_string(name);
}

std::string toml_real(double value) {
  const std::string text = fmt::format("{}", value);
  const bool looks_whole = text.find_first_not_of("-0123456789") == std::string::npos;
  return looks_whole ? text + ".0" : text;
}

bool is_table(const Node& node) { return node.kind == Node::Kind::table; }

void append_table(const Node& table, const std::string& header, std::string& text) {
  const bool only_holds_tables =
      !table.children.empty() && std::ranges::all_of(table.children, is_table);
  if (!header.empty() && !only_holds_tables) {
    text += fmt::format("{}[{}]\n", text.empty() ? "" : "\n", header);
  }
  for (const Node& entry : table.children) {
    if (!is_table(entry)) text += toml_key(entry.name) + " = " + to_inline_toml(entry) + '\n';
  }
  const std::string prefix = header.empty() ? "" : header + '.';
  for (const Node& entry : table.children) {
    if (is_table(entry)) append_table(entry, prefix + toml_key(entry.name), text);
  }
}

}  // namespace

std::string to_inline_toml(const Node& node) {
  switch (node.kind) {
    case Node::Kind::string:
      return toml_string(node.text);
    case Node::Kind::integer:
      return std::to_string(node.integer);
    case Node::Kind::real:
      return toml_real(node.real);
    case Node::Kind::boolean:
      return node.boolean ? "true" : "false";
    default:
      break;
  }
  std::string items;
  for (const Node& child : node.children) {
    if (!items.empty()) items += ", ";
    if (is_table(node)) items += toml_key(child.name) + " = ";
    items += to_inline_toml(child);
  }
  return is_table(node) ? '{' + items + '}' : '[' + items + ']';
}

std::string to_toml(const Node& node) {
  if (!is_table(node)) return to_inline_toml(node);
  std::string text;
  append_table(node, "", text);
  return text;
}

}  // namespace edl::config
