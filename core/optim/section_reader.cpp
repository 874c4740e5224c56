// Reads the job's TOML tables whose `name` decides which other keys they take: an optimizer's and a
// schedule's. A table with no `name` defaults to the argument `default_name`. When two tables
// merge, `upper` overrides `lower`. A reader's `where` is its table's dotted path in the job.
#include "core/optim/section_reader.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "core/base/text.h"

namespace edl {

bool changes_name(const config::Node& lower, const config::Node& upper,
                  std::string_view default_name) {
  const config::Node* lower_name = lower.find("name");
  const config::Node* upper_name = upper.find("name");
  const std::string old_name = lowercase(lower_name != nullptr ? lower_name->text : default_name);
  return upper_name != nullptr && lowercase(upper_name->text) != old_name;
}

config::Node overlay(const config::Node& lower, const config::Node& upper,
                     std::string_view default_name) {
  if (changes_name(lower, upper, default_name)) return upper;
  config::Node merged = upper;
  for (const config::Node& entry : lower.children) {
    if (upper.find(entry.name) == nullptr) merged.children.push_back(entry);
  }
  return merged;
}

// The table's `name`, which must be one of `choices`. `noun` says what it names, for an error.
std::optional<std::string> SectionReader::name(std::string_view noun,
                                               const std::string& default_name,
                                               const std::vector<std::string>& choices) const {
  const config::Node* written = table->find("name");
  if (written == nullptr) return default_name;
  if (written->kind != config::Node::Kind::string) {
    refuse("name", fmt::format("`{}.name` must be a string", where),
           "the choices are " + listed(choices));
    return std::nullopt;
  }
  std::string lowered = lowercase(written->text);
  if (std::ranges::find(choices, lowered) != choices.end()) return lowered;
  refuse("name", fmt::format("unknown {} {} in [{}]", noun, backticked(written->text), where),
         suggestion(lowered, choices));
  return std::nullopt;
}

// `chosen` is the table's `name`. `owners(key)` returns the values of `name` that allow that key.
// It returns none for a key that is always allowed, and for an unknown key.
bool SectionReader::read(const config::Keys& keys, const std::string& chosen,
                         const Owners& owners) const {
  const size_t errors_before = problems->errors.size();
  config::Node accepted = *table;
  accepted.children.clear();
  for (const config::Node& entry : table->children) {
    const std::vector<std::string> names = owners(entry.name);
    if (names.empty() || std::ranges::find(names, chosen) != names.end()) {
      accepted.children.push_back(entry);
      continue;
    }
    refuse(entry.name, fmt::format("`{}` takes no `{}` in [{}]", chosen, entry.name, where),
           fmt::format("remove it, or set `{}.name` to {}{}", where,
                       names.size() > 1 ? "one of " : "", listed(names)));
  }
  keys.read(accepted, where, *problems);
  return problems->errors.size() == errors_before;
}

void SectionReader::refuse(const std::string& key, std::string message, std::string hint) const {
  const config::Node* entry = table->find(key);
  problems->errors.push_back({.code = "invalid_job",
                              .message = std::move(message),
                              .hint = std::move(hint),
                              .place = entry != nullptr ? entry->place : table->place,
                              .key = where + "." + key});
}

}  // namespace edl
