// Reads, writes and documents a TOML table from the declarations of its keys and sections. `where`
// is the table's dotted name. `named_sections_` is set for a table of sub-tables that the user
// names, such as [task.NAME], and gives access to the vector that they are read into.
#include "core/config/keys.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"

namespace edl::config {
namespace {

std::string dotted(const std::string& where, const std::string& name) {
  return where.empty() ? name : where + '.' + name;
}

bool expect_table(const Node& node, const std::string& where, Problems& problems) {
  if (node.kind == Node::Kind::table) return true;
  problems.errors.push_back(
      {.code = "invalid_job",
       .message = fmt::format("{} must be a table, but is {}", backticked(where), describe(node)),
       .hint = fmt::format("write `[{}]` on a line of its own, and its keys below it",
                           printable(where)),
       .place = node.place,
       .key = where});
  return false;
}

}  // namespace

Keys& Keys::section(std::string name, std::string help) {
  const auto known = std::ranges::find(sections_, name, &Keys::name_);
  if (known != sections_.end()) return *known;
  Keys& keys = sections_.emplace_back();
  keys.parent_ = this;
  keys.name_ = std::move(name);
  keys.help_ = std::move(help);
  return keys;
}

void Keys::hint_for(std::string unknown_name, std::string hint) {
  hints_[std::move(unknown_name)] = std::move(hint);
}

void Keys::read(const Node& table, const std::string& where, Problems& problems) const {
  if (!expect_table(table, where, problems)) return;
  if (named_sections_) {
    read_named(table, where, problems);
    return;
  }
  for (const Node& entry : table.children) read_entry(entry, where, problems);

  for (const Key& key : keys_) {
    if (!key.is_required() || table.find(key.name()) != nullptr) continue;
    problems.errors.push_back({.code = "invalid_job",
                               .message = backticked(dotted(where, key.name())) + " is required",
                               .hint = key.help_hint(),
                               .place = table.place,
                               .key = dotted(where, key.name())});
  }
  // An absent section is read as an empty table, so that its required keys are reported too.
  for (const Keys& inner : sections_) {
    if (table.find(inner.name_) != nullptr) continue;
    inner.read(Node{.place = table.place}, dotted(where, inner.name_), problems);
  }
}

void Keys::read_named(const Node& table, const std::string& where, Problems& problems) const {
  named_sections_->resize(0);
  named_sections_->resize(table.children.size());
  for (size_t i = 0; i < table.children.size(); ++i) {
    const Node& entry = table.children[i];
    Keys keys;
    std::string& section_name = named_sections_->declare(i, keys);  // Fills `keys` for item i.
    section_name = entry.name;
    keys.read(entry, dotted(where, entry.name), problems);
  }
}

void Keys::read_entry(const Node& entry, const std::string& where, Problems& problems) const {
  const std::string name = dotted(where, entry.name);
  const auto key = std::ranges::find(keys_, entry.name, &Key::name);
  const auto inner = std::ranges::find(sections_, entry.name, &Keys::name_);
  if (key != keys_.end()) {
    key->read(entry, name, problems);
  } else if (inner != sections_.end()) {
    inner->read(entry, name, problems);
  } else {
    const std::string inside = where.empty() ? "" : fmt::format(" in [{}]", printable(where));
    problems.errors.push_back({.code = "invalid_job",
                               .message = "unknown key " + backticked(entry.name) + inside,
                               .hint = hint_for_unknown(entry.name),
                               .place = entry.name_place ? entry.name_place : entry.place,
                               .key = name});
  }
}

std::string Keys::hint_for_unknown(const std::string& name) const {
  const Keys* top = this;
  for (const Keys* keys = this; keys != nullptr; keys = keys->parent_) {
    if (const auto hint = keys->hints_.find(name); hint != keys->hints_.end()) return hint->second;
    top = keys;
  }
  if (const Keys* owner = top->owner_of(name)) {
    if (owner == top) return backticked(name) + " belongs at the top, before any [table]";
    return fmt::format("{} belongs in [{}]", backticked(name), owner->dotted_name());
  }
  std::vector<std::string> names = mapped(keys_, &Key::name);
  for (const Keys& inner : sections_) names.push_back(inner.name_);
  return suggestion(name, names);
}

const Keys* Keys::owner_of(const std::string& name) const {
  if (std::ranges::find(keys_, name, &Key::name) != keys_.end()) return this;
  for (const Keys& inner : sections_) {
    if (const Keys* owner = inner.owner_of(name)) return owner;
  }
  return nullptr;
}

std::string Keys::dotted_name() const {
  return parent_ == nullptr ? name_ : dotted(parent_->dotted_name(), name_);
}

// The current values of the variables that the keys are bound to, as a table.
Node Keys::write() const {
  Node table;
  for (size_t i = 0; named_sections_ && i < named_sections_->size(); ++i) {
    Keys keys;
    const std::string& name = named_sections_->declare(i, keys);
    table.children.emplace_back(keys.write()).name = name;
  }
  for (const Key& key : keys_) {
    if (std::optional<Node> value = key.write()) table.set(key.name(), std::move(*value));
  }
  for (const Keys& inner : sections_) {
    Node entries = inner.write();
    if (!entries.children.empty()) table.set(inner.name_, std::move(entries));
  }
  return table;
}

// The reference documentation of this table and the tables in it.
std::vector<SectionDoc> Keys::manual(const std::string& where) const {
  if (named_sections_) {
    named_sections_->resize(1);
    Keys keys;
    keys.help_ = help_;
    named_sections_->declare(0, keys);
    std::vector<SectionDoc> sections = keys.manual(dotted(where, "NAME"));
    named_sections_->resize(0);
    return sections;
  }
  std::vector<SectionDoc> sections = {{.name = where, .help = help_}};
  for (const Key& key : keys_) sections.front().keys.push_back(key.manual());
  for (const Keys& inner : sections_) {
    for (SectionDoc& section : inner.manual(dotted(where, inner.name_))) {
      sections.push_back(std::move(section));
    }
  }
  return sections;
}

}  // namespace edl::config
