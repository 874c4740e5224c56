// Parses `key=value` text into TOML nodes: a `--set` option that overrides a job key, or a string
// of pairs such as "hidden=[256,128];dropout=0.1".
#include "core/config/settings.h"

#include <optional>
#include <vector>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/config/source_text.h"

namespace edl::config {
namespace {

std::string_view without_spaces(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") + 1 - first);
}

/// The position of the first of `marks` outside quotes and brackets, or npos.
size_t find_outside(std::string_view text, std::string_view marks) {
  int depth = 0;
  for (size_t at = 0; at < text.size();) {
    const char letter = text[at];
    if (depth <= 0 && marks.find(letter) != std::string_view::npos) return at;
    if (letter == '[' || letter == '{' || letter == '(') ++depth;
    if (letter == ']' || letter == '}' || letter == ')') --depth;
    at = letter == '"' || letter == '\'' ? end_of_string(text, at) : at + 1;
  }
  return std::string_view::npos;
}

/// Parses the value of a `key=value` pair. The words of a list need no quotes: `[user,age]`.
Node parse_value_of_pair(std::string_view text) {
  Node value = parse_value(text);
  if (value.kind != Node::Kind::string || !text.starts_with('[') || !text.ends_with(']'))
    return value;
  Node list = Node::of_array({});
  for (std::string_view rest = text.substr(1, text.size() - 2); !rest.empty();) {
    const size_t end = find_outside(rest, ",");
    list.children.push_back(parse_value(without_spaces(rest.substr(0, end))));
    rest = end == std::string_view::npos ? "" : rest.substr(end + 1);
  }
  return list;
}

/// Records, in `node` and its descendants, where the value was written and the folder that its
/// relative paths start from.
void locate(Node& node, const std::optional<Place>& place, const std::string& folder) {
  node.place = place;
  node.name_place = place;  // Where the key was written.
  node.folder = folder;
  for (Node& child : node.children) locate(child, place, folder);
}

/// The names in a dotted key. Empty if `key` is not a valid TOML key.
std::vector<std::string> key_names(std::string_view key) {
  if (key.find_first_of("#\n") != std::string_view::npos) return {};
  try {
    const Node table = parse_toml(std::string(key) + "=0", /*file=*/"");
    std::vector<std::string> names;
    for (const Node* node = &table; !node->children.empty(); node = &node->children.front()) {
      names.push_back(node->children.front().name);
    }
    return names;
  } catch (const UserError&) {
    return {};
  }
}

UserError not_a_pair(std::string_view text, const std::optional<Place>& place, std::string hint) {
  return UserError({.code = "invalid_job",
                    .message = fmt::format("{} is not of the form key=value", backticked(text)),
                    .hint = std::move(hint),
                    .place = place});
}

}  // namespace

// Sets a key of `table` from `setting`, a `dotted.key=value`. Messages cite `origin` as its file.
void apply_setting(Node& table, std::string_view setting, const std::string& origin,
                   const std::string& folder) {
  const Place whole{.file = origin, .source = std::string(setting)};
  const size_t equals = find_outside(setting, "=");
  const std::vector<std::string> names = key_names(setting.substr(0, equals));
  if (equals == std::string_view::npos || names.empty()) {
    throw not_a_pair(setting, whole, "write it like `--set train.epochs=5`");
  }
  const auto part = [&whole](size_t start, size_t length) {
    Place place = whole;
    place.column = static_cast<int64_t>(start) + 1;
    place.length = static_cast<int64_t>(length);
    return place;
  };

  Node* parent = &table;
  for (size_t i = 0; i + 1 < names.size(); ++i) {
    const Node* inner = parent->find(names[i]);
    if (inner != nullptr && inner->text.find('=') != std::string::npos) {
      // A string of pairs becomes a table, so that setting one pair keeps the others.
      parent->set(names[i], parse_pairs(*inner));
    } else if (inner == nullptr || inner->kind != Node::Kind::table) {
      parent->set(names[i], Node{.place = part(0, equals), .name_place = part(0, equals)});
    }
    parent = parent->find(names[i]);
  }
  Node value = parse_value(setting.substr(equals + 1));
  locate(value, part(equals + 1, setting.size() - equals - 1), folder);
  value.name_place = part(0, equals);
  parent->set(names.back(), std::move(value));
}

Node parse_pairs(const Node& pairs) {
  if (pairs.kind == Node::Kind::table) return pairs;
  const std::string hint = "write pairs like \"hidden=[256,128];dropout=0.1\"";
  if (pairs.kind != Node::Kind::string) throw not_a_pair(to_toml(pairs), pairs.place, hint);

  Node table;
  for (std::string_view rest = pairs.text; !rest.empty();) {
    const size_t end = find_outside(rest, ";,");
    const std::string_view pair = without_spaces(rest.substr(0, end));
    rest = end == std::string_view::npos ? "" : rest.substr(end + 1);
    if (pair.empty()) continue;

    const size_t equals = pair.find('=');
    const std::string_view name = without_spaces(pair.substr(0, equals));
    if (equals == std::string_view::npos || name.empty()) throw not_a_pair(pair, pairs.place, hint);
    if (table.find(name) != nullptr) {
      throw UserError({.code = "invalid_job",
                       .message = fmt::format("{} is given twice", backticked(name)),
                       .hint = "remove one of them",
                       .place = pairs.place});
    }
    table.set(std::string(name), parse_value_of_pair(without_spaces(pair.substr(equals + 1))));
  }
  locate(table, pairs.place, pairs.folder);
  return table;
}

}  // namespace edl::config
