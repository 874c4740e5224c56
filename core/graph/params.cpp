// Converts between TOML nodes and the checked settings of a model or layer, and throws the errors
// of a model's definition (the job's `model.def`). A Param declares a setting, with its default.
#include "core/graph/params.h"

#include "core/config/keys.h"

namespace edl {
namespace {

struct NodeMaker {
  config::Node operator()(bool value) const { return config::Node::of_boolean(value); }
  config::Node operator()(int64_t value) const { return config::Node::of_integer(value); }
  config::Node operator()(double value) const { return config::Node::of_real(value); }
  config::Node operator()(const std::string& value) const { return config::Node::of_string(value); }

  template <typename Item>
  config::Node operator()(const std::vector<Item>& items) const {
    config::Node array = config::Node::of_array({});
    for (const Item& item : items) array.children.push_back((*this)(item));
    return array;
  }
};

void declare_param(config::Keys& keys, Param& param) {
  const auto add = [&](auto& value) { return &keys.add(param.name, value, param.help); };
  config::Key& key = *std::visit(add, param.value);
  key.takes_scalars_as_text();  // A string setting then accepts a number or a boolean too.
  if (param.at_least) key.at_least(*param.at_least);
  if (param.at_most) key.at_most(*param.at_most);
  if (param.below) key.below(*param.below);
  if (!param.choices.empty()) key.one_of(param.choices);
  if (param.required) key.required();
}

}  // namespace

// `where` names the TOML `table` in error messages.
Settings read_settings(const std::vector<Param>& declared, const config::Node& table,
                       const std::string& where, Problems& problems) {
  std::vector<Param> params = declared;
  config::Keys keys;
  for (Param& param : params) declare_param(keys, param);
  keys.read(table, where, problems);

  Settings settings;
  for (Param& param : params) settings.add(std::move(param.name), std::move(param.value));
  return settings;
}

config::Node node_of(const Setting& setting) { return std::visit(NodeMaker{}, setting); }

config::Node node_of(const Settings& settings) {
  config::Node table;
  for (const auto& [name, value] : settings.entries()) table.set(name, node_of(value));
  return table;
}

void throw_if_model_is_invalid(Problems problems) {
  for (Diagnostic& error : problems.errors) {
    error.code = "invalid_model";
    error.key = "model.def";
  }
  problems.throw_if_errors();
}

void throw_invalid_model(std::string message, std::string hint, std::optional<Place> place) {
  throw UserError({.code = "invalid_model",
                   .message = std::move(message),
                   .hint = std::move(hint),
                   .place = std::move(place),
                   .key = "model.def"});
}

}  // namespace edl
