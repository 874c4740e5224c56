// TOML values that remember where they were written. This header hides the TOML library.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"

namespace edl::config {

struct Node {
  enum class Kind : uint8_t { table, array, string, integer, real, boolean };

  Kind kind = Kind::table;
  std::string text;  // A string's value, or the source spelling of a parsed number or boolean.
  int64_t integer = 0;
  double real = 0;
  bool boolean = false;
  std::vector<Node> children;  // An array's items, or a table's entries in the order written.

  std::string name;                 // The node's key, when its parent is a table.
  std::optional<Place> place;       // The file and line where the value is written.
  std::optional<Place> name_place;  // Where the key is written.
  std::string folder;               // A relative path in this value starts from this folder.
  bool from_command_line = false;   // From the flag `--set`, where a number may be meant as text.

  static Node of_string(std::string value);
  static Node of_integer(int64_t value);
  static Node of_real(double value);
  static Node of_boolean(bool value);
  static Node of_array(std::vector<Node> items);

  [[nodiscard]] const Node* find(std::string_view key) const;
  [[nodiscard]] Node* find(std::string_view key);
  /// Adds an entry to this table, or replaces the one of that name.
  void set(std::string key, Node value);
  void erase(std::string_view key);
};

/// An entry of nested tables by its dotted name, such as `data.image.size`, or null.
const Node* find_dotted(const Node& table, std::string_view dotted);

/// If `diagnostic` has no place (file and line), sets it to where `table` has `diagnostic.key`.
void locate_key(const Node& table, Diagnostic& diagnostic);

/// For messages: "a table", "the text `abc`", "the number 3".
std::string describe(const Node& node);

constexpr int64_t max_toml_bytes = 1 << 20;

/// Parses UTF-8 text, or the encoding that a byte order mark states. `file` names the text in
/// errors, and `folder` becomes each node's `folder`. Dates become strings. Throws a UserError.
Node parse_toml(std::string_view text, const std::string& file, const std::string& folder = "");

/// Parses one TOML value, or else returns `text` itself as a string. The nodes have no places.
Node parse_value(std::string_view text);

/// Writes a table as a document, and any other node as a value. The text parses back exactly.
std::string to_toml(const Node& node);

/// Writes any node as a value, so a table becomes an inline table.
std::string to_inline_toml(const Node& node);

}  // namespace edl::config
