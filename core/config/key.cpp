// A Key binds one setting of a job file to the C++ field that holds its value. This file declares a
// key's constraints, and writes the key as a TOML node or as a row of the reference documentation.
#include <cmath>
#include <type_traits>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/config/keys.h"

namespace edl::config {
namespace {

using TextMap = std::map<std::string, std::string>;

Node node_of(bool value) { return Node::of_boolean(value); }
Node node_of(int64_t value) { return Node::of_integer(value); }
Node node_of(double value) { return Node::of_real(value); }
Node node_of(const std::string& value) { return Node::of_string(value); }
Node node_of(const Node& value) { return value; }

template <typename T>
Node node_of(const std::vector<T>& items) {
  Node array = Node::of_array({});
  for (const T& item : items) array.children.push_back(node_of(item));
  return array;
}

Node node_of(const TextMap& entries) {
  Node table;
  for (const auto& [name, text] : entries) table.children.emplace_back(node_of(text)).name = name;
  return table;
}

template <typename T>
std::optional<Node> node_if_set(const T& value) {
  if constexpr (!std::is_arithmetic_v<T>) {
    if (value.empty()) return std::nullopt;
  }
  return node_of(value);
}

template <typename T>
std::optional<Node> node_if_set(const std::optional<T>& value) {
  if (!value) return std::nullopt;
  return node_of(*value);
}

std::string type_name(const bool* /*field*/) { return "boolean"; }
std::string type_name(const int64_t* /*field*/) { return "integer"; }
std::string type_name(const double* /*field*/) { return "number"; }
std::string type_name(const std::string* /*field*/) { return "text"; }
std::string type_name(const TextMap* /*field*/) { return "table"; }
std::string type_name(const Node* /*field*/) { return ""; }

template <typename T>
std::string type_name(const std::vector<T>* /*field*/) {
  return type_name(static_cast<const T*>(nullptr)) + " list";
}

template <typename T>
std::string type_name(const std::optional<T>* /*field*/) {
  return type_name(static_cast<const T*>(nullptr));
}

std::string bound_text(double bound) {
  const bool whole = std::trunc(bound) == bound && std::abs(bound) < 1e18;
  return whole ? with_commas(static_cast<int64_t>(bound)) : fmt::format("{}", bound);
}

}  // namespace

Key::Key(std::string name, Field field, std::string help)
    : name_(std::move(name)), field_(field), help_(std::move(help)) {}

Key& Key::at_least(double bound) {
  lower_ = {.value = bound};
  return *this;
}

Key& Key::at_most(double bound) {
  upper_ = {.value = bound};
  return *this;
}

Key& Key::above(double bound) {
  lower_ = {.value = bound, .inclusive = false};
  return *this;
}

Key& Key::below(double bound) {
  upper_ = {.value = bound, .inclusive = false};
  return *this;
}

Key& Key::one_of(std::vector<std::string> choices) {
  choices_ = std::move(choices);
  return *this;
}

Key& Key::required() {
  required_ = true;
  return default_text("required");
}

// Treats a value as a file's path only if it has this ending.
Key& Key::path_if_ending(std::string ending) {
  path_ending_ = std::move(ending);
  return *this;
}

Key& Key::path() {
  is_path_ = true;
  return *this;
}

Key& Key::takes_scalars_as_text() {
  takes_scalars_as_text_ = true;
  return *this;
}

Key& Key::default_text(std::string text) {
  default_text_ = std::move(text);
  return *this;
}

// The field's present value, or nothing if it is unset or empty.
std::optional<Node> Key::write() const {
  return std::visit([](const auto* field) { return node_if_set(*field); }, field_);
}

std::string Key::range_text() const {
  if (lower_ && upper_ && lower_->inclusive && upper_->inclusive) {
    return fmt::format("from {} to {}", bound_text(lower_->value), bound_text(upper_->value));
  }
  std::string text;
  if (lower_) text = (lower_->inclusive ? "at least " : "above ") + bound_text(lower_->value);
  if (lower_ && upper_) text += " and ";
  if (upper_) text += (upper_->inclusive ? "at most " : "below ") + bound_text(upper_->value);
  return text;
}

std::string Key::help_hint() const { return fmt::format("about `{}`: {}", name_, help_); }

// The key's row in the reference documentation.
KeyDoc Key::manual() const {
  std::string type = std::visit([](const auto* field) { return type_name(field); }, field_);
  if (is_path_) type = type == "text" ? "path" : "path list";
  if (lower_ || upper_) type += ", " + range_text();
  if (!choices_.empty()) type = (type == "text" ? "" : "list of ") + listed(choices_);

  std::string shown_default = default_text_;
  const std::optional<Node> value = write();
  if (shown_default.empty() && value) shown_default = backticked(to_inline_toml(*value));
  return {.name = name_, .type = type, .default_text = shown_default, .help = help_};
}

}  // namespace edl::config
