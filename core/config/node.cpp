// A Node is one value of a parsed TOML document: a table, an array or a scalar.
#include "core/config/node.h"

#include <algorithm>
#include <utility>

#include "core/base/text.h"

namespace edl::config {

Node Node::of_string(std::string value) { return {.kind = Kind::string, .text = std::move(value)}; }

Node Node::of_integer(int64_t value) { return {.kind = Kind::integer, .integer = value}; }

Node Node::of_real(double value) { return {.kind = Kind::real, .real = value}; }

Node Node::of_boolean(bool value) { return {.kind = Kind::boolean, .boolean = value}; }

Node Node::of_array(std::vector<Node> items) {
  return {.kind = Kind::array, .children = std::move(items)};
}

const Node* Node::find(std::string_view key) const {
  const auto entry = std::ranges::find(children, key, &Node::name);
  return kind != Kind::table || entry == children.end() ? nullptr : &*entry;
}

Node* Node::find(std::string_view key) {
  const auto entry = std::ranges::find(children, key, &Node::name);
  return kind != Kind::table || entry == children.end() ? nullptr : &*entry;
}

void Node::set(std::string key, Node value) {
  value.name = std::move(key);
  if (Node* entry = find(value.name)) {
    *entry = std::move(value);
  } else {
    children.push_back(std::move(value));
  }
}

void Node::erase(std::string_view key) {
  std::erase_if(children, [key](const Node& entry) { return entry.name == key; });
}

const Node* find_dotted(const Node& table, std::string_view dotted) {
  if (const Node* whole = table.find(dotted)) return whole;
  // A name may itself hold dots, so every dot is tried as the end of the first name.
  for (size_t dot = dotted.find('.'); dot != std::string_view::npos;
       dot = dotted.find('.', dot + 1)) {
    if (const Node* inner = table.find(dotted.substr(0, dot))) {
      return find_dotted(*inner, dotted.substr(dot + 1));
    }
  }
  return nullptr;
}

// Sets the diagnostic's `place` (file and line) from its dotted `key`, such as `data.label`.
void locate_key(const Node& table, Diagnostic& diagnostic) {
  // If the file omits the key, the diagnostic points at the table that would hold it.
  std::string_view key = diagnostic.key;
  while (!diagnostic.place && !key.empty()) {
    if (const Node* node = find_dotted(table, key)) diagnostic.place = node->place;
    const size_t dot = key.rfind('.');
    key = key.substr(0, dot == std::string_view::npos ? 0 : dot);
  }
}

std::string describe(const Node& node) {
  switch (node.kind) {
    case Node::Kind::table:
      return "a table";
    case Node::Kind::array:
      return "a list";
    case Node::Kind::string:
      return node.text.empty() ? "empty text" : "the text " + backticked(node.text);
    case Node::Kind::boolean:
      return to_toml(node);
    default:
      return "the number " + to_toml(node);
  }
}

}  // namespace edl::config
