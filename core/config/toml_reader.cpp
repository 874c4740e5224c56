// Parses TOML into a tree of `Node`s. This is the only file that includes the TOML library.
#include <algorithm>
#include <tuple>

#include <toml++/toml.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/config/node.h"
#include "core/config/source_text.h"

namespace edl::config {
namespace {

class TomlConverter {
 public:
  TomlConverter(const SourceText& source, const std::string& folder)
      : source_(source), folder_(folder) {}

  [[nodiscard]] Node convert(const toml::node& value) const {
    Node node = contents(value);
    node.place = place(value.source());
    node.folder = folder_;  // A path in the value is relative to it.
    if (node.kind != Node::Kind::string && value.is_value()) node.text = spelling(value);
    return node;
  }

 private:
  [[nodiscard]] Node contents(const toml::node& value) const {
    if (const auto* table = value.as_table()) return entries(*table);
    if (const auto* text = value.as_string()) return Node::of_string(text->get());
    if (const auto* integer = value.as_integer()) return Node::of_integer(integer->get());
    if (const auto* real = value.as_floating_point()) return Node::of_real(real->get());
    if (const auto* boolean = value.as_boolean()) return Node::of_boolean(boolean->get());
    if (const auto* array = value.as_array()) {
      return Node::of_array(mapped(*array, [&](const toml::node& item) { return convert(item); }));
    }
    return Node::of_string(spelling(value));  // A date or a time.
  }

  [[nodiscard]] Node entries(const toml::table& table) const {
    std::vector<const toml::key*> keys;
    for (const auto& [key, value] : table) keys.push_back(&key);
    std::ranges::sort(keys, {}, [](const toml::key* key) {
      return std::tuple(key->source().begin.line, key->source().begin.column);
    });
    Node node;
    node.children.reserve(keys.size());
    for (const toml::key* key : keys) {
      Node& entry = node.children.emplace_back(convert(*table.get(key->str())));
      entry.name = key->str();
      entry.name_place = place(key->source());
    }
    return node;
  }

  static int64_t length(const toml::source_region& region) {
    if (region.end.line != region.begin.line) return 1;
    return std::max<int64_t>(1, int64_t{region.end.column} - region.begin.column);
  }

  [[nodiscard]] Place place(const toml::source_region& region) const {
    return source_.place(region.begin.line, region.begin.column, length(region));
  }

  /// The value's text as the source has it.
  [[nodiscard]] std::string spelling(const toml::node& value) const {
    const toml::source_region& region = value.source();
    return std::string(source_.spelling(region.begin.line, region.begin.column, length(region)));
  }

  const SourceText& source_;
  const std::string& folder_;
};

/// `culprit` is the character at which parsing stopped.
std::string syntax_hint(std::string_view description, std::string_view culprit) {
  const auto mentions = [&](std::string_view part) {
    return description.find(part) != std::string_view::npos;
  };
  if (culprit == "\u00A0" || culprit == "\u202F" || culprit == "\u3000") {
    return "that is a no-break or wide space: type an ordinary one in its place";
  }
  if (culprit == "`") return "a code fence is no part of the file: remove the lines with backticks";
  if (mentions("cannot redefine")) return "write each key and each [table] once";
  if (mentions("escape") || mentions("unicode scalar")) {
    return "write a backslash as `\\\\`, or put the text in 'single quotes'";
  }
  if (mentions("utf-8")) return "save the file as UTF-8";
  return "each line is `[table]` or `key = value`, with text in straight quotes: `def = \"mlp\"`";
}

UserError syntax_error(const toml::parse_error& error, const SourceText& source) {
  std::string_view description = error.description();
  constexpr std::string_view preamble = "Error while parsing ";
  if (description.starts_with(preamble)) description.remove_prefix(preamble.size());
  const toml::source_position& position = error.source().begin;
  return UserError(
      {.code = "invalid_job",
       .message = "invalid TOML: " + printable(description),
       .hint = syntax_hint(description, source.spelling(position.line, position.column, 1)),
       .place = source.place(position.line, position.column, 1)});
}

void mark_as_not_from_file(Node& node) {
  node.from_command_line = true;
  node.place.reset();
  node.name_place.reset();
  for (Node& child : node.children) mark_as_not_from_file(child);
}

}  // namespace

Node parse_toml(std::string_view text, const std::string& file, const std::string& folder) {
  const SourceText source(text, file);
  try {
    Node table = TomlConverter(source, folder).convert(toml::parse(source.text()));
    table.place = Place{.file = file};
    return table;
  } catch (const toml::parse_error& error) {
    throw syntax_error(error, source);
  }
}

// Parses a lone value, such as that of `--set`. Text that is not one TOML value becomes a string.
Node parse_value(std::string_view text) {
  Node value = Node::of_string(std::string(text));
  try {
    // The text is parsed inside a list, so that text with a comment or a second line cannot pass
    // for one value.
    Node table = parse_toml("v = [" + value.text + "]", "");
    std::vector<Node>& items = table.children.front().children;
    if (table.children.size() == 1 && items.size() == 1 && !text.ends_with(',')) {
      value = std::move(items.front());
    }
  } catch (const UserError&) {
    value.kind = Node::Kind::string;
  }
  mark_as_not_from_file(value);
  return value;
}

}  // namespace edl::config
