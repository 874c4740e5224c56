// Builds a model's graph from the [[layer]] tables of its TOML file. A layer's `wiring` is the keys
// that name and connect it, and its `settings` are all its other keys. A setting `$name` stands for
// one of the model's params, its hyperparameters. An `Entry` is one [[layer]] table, and a `Place`
// is a position in the file, for errors.
#include "core/zoo/toml_layers.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/config/keys.h"
#include "core/graph/params.h"

namespace edl {
namespace {

bool is_data_input(const std::string& name) {
  return name == "image" || name == "numeric" || name == "query_numeric" || name == "item_numeric";
}

void replace_param(config::Node& node, const config::Node& param_values) {
  const std::string name = node.text.substr(1);
  const config::Node* value = param_values.find(name);
  if (value == nullptr) {
    const std::vector<std::string> names = mapped(param_values.children, &config::Node::name);
    throw_invalid_model("unknown param " + backticked(name),
                        names.empty() ? "declare it in [params]" : suggestion(name, names),
                        node.place);
  }
  config::Node replacement = *value;
  replacement.name = node.name;
  replacement.place = node.place;
  replacement.name_place = node.name_place;
  node = std::move(replacement);
}

/// The graph value for an `input` that names features of the data, such as `image`, and no layer.
/// A two-tower retrieval model has separate numeric features for its queries and its items.
Value data_input(GraphBuilder& builder, const std::string& name) {
  if (name.ends_with("_numeric"))
    return builder.numeric_of(name == "query_numeric" ? Tower::query : Tower::item);
  return name == "image" ? builder.image() : builder.numeric();
}

}  // namespace

config::Node with_params(config::Node node, const config::Node& param_values) {
  std::vector<config::Node*> waiting = {&node};
  while (!waiting.empty()) {
    config::Node& next = *waiting.back();
    waiting.pop_back();
    for (config::Node& child : next.children) waiting.push_back(&child);
    if (next.kind == config::Node::Kind::string && next.text.starts_with('$')) {
      replace_param(next, param_values);
    }
  }
  return node;
}

std::optional<Place> TomlLayers::Entry::place_of(const char* key) const {
  const config::Node* value = wiring.find(key);
  return value != nullptr ? value->place : wiring.place;
}

TomlLayers::Entry TomlLayers::read_entry(const config::Node& table) {
  Entry entry{.wiring = table, .settings = table};
  entry.wiring.children.clear();
  for (const char* key : {"name", "type", "share", "input", "per_task"}) {
    if (const config::Node* value = table.find(key)) entry.wiring.set(key, *value);
    entry.settings.erase(key);
  }
  config::Keys keys;
  keys.add("name", entry.name, "What other layers and stored tensors call it.");
  keys.add("share", entry.share, "The layer whose type, settings and weights it takes.");
  keys.add("input", entry.inputs, "The layers that feed it.");
  keys.add("per_task", entry.per_task, "Builds the layer once for each task.");
  config::Key& type = keys.add("type", entry.type, "A layer has a type, as in `type = \"dense\"`.");
  if (table.find("share") == nullptr) type.required();
  Problems problems;
  keys.read(entry.wiring, "layer", problems);
  throw_if_model_is_invalid(problems);
  entry.settings.place = entry.place_of(entry.type.empty() ? "share" : "type");
  return entry;
}

// `output` names the output layer, by default the last. `first_input` is what the first layer reads
// if it has no `input`.
TomlLayers::TomlLayers(const config::Node& layers, const std::optional<config::Node>& output,
                       const std::string& first_input) {
  if (layers.kind != config::Node::Kind::array || layers.children.empty() ||
      std::ssize(layers.children) > max_layers) {
    throw_invalid_model(
        fmt::format("`layer` must be a list of 1 to {}", counted(max_layers, "table")),
        "start each layer with `[[layer]]`, in double brackets", layers.place);
  }
  for (const config::Node& table : layers.children) entries_.push_back(read_entry(table));
  name_entries();
  for (Entry& entry : entries_) inherit(entry);
  connect(first_input);
  sort();
  output_ = output ? entries_[index_of(output->text, output->place)].name : entries_.back().name;
}

void TomlLayers::name_entries() {
  LayerNamer namer;
  for (size_t index = 0; index < entries_.size(); ++index) {
    Entry& entry = entries_[index];
    if (entry.name.empty()) entry.name = namer.next(entry.share.empty() ? entry.type : entry.share);
    if (is_data_input(entry.name)) {
      throw_invalid_model(backticked(entry.name) + " names the data, and cannot name a layer",
                          "choose another name", entry.place_of("name"));
    }
    if (index_of(entry.name, {}) != index) throw_name_is_taken(entry.name, entry.place_of("name"));
  }
}

size_t TomlLayers::index_of(const std::string& name, const std::optional<Place>& place) const {
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  if (found != entries_.end()) return found - entries_.begin();
  std::vector<std::string> names = {"image", "numeric"};
  for (const Entry& entry : entries_) names.push_back(entry.name);
  throw_invalid_model("no layer is named " + backticked(name), suggestion(name, names), place);
}

/// Gives a layer with `share` the type and settings of the layer whose weights it shares.
void TomlLayers::inherit(Entry& entry) const {
  if (entry.share.empty() && !entry.type.empty()) return;
  const Entry& owner = entries_[index_of(entry.share, entry.place_of("share"))];
  if (!owner.share.empty()) {
    throw_invalid_model(
        fmt::format("layer {} has no weights of its own to share", backticked(owner.name)),
        "name the layer that owns them", entry.place_of("share"));
  }
  if (!entry.type.empty() && entry.type != owner.type) {
    throw_invalid_model(
        fmt::format("a {} layer cannot share the weights of {}, a {} layer", backticked(entry.type),
                    backticked(owner.name), backticked(owner.type)),
        "leave out `type`", entry.place_of("type"));
  }
  entry.type = owner.type;
  for (const config::Node& setting : owner.settings.children) {
    if (entry.settings.find(setting.name) == nullptr) entry.settings.set(setting.name, setting);
  }
}

/// Fills `sources_` with the indexes of the layers that each layer reads. Without an `input`, a
/// layer reads the previous one, except that an embedding reads none.
void TomlLayers::connect(const std::string& first_input) {
  std::string previous = first_input;
  for (Entry& entry : entries_) {
    if (!entry.inputs) entry.inputs.emplace(entry.type == "embedding" ? 0 : 1, previous);
    std::vector<size_t>& sources = sources_.emplace_back();
    for (const std::string& name : *entry.inputs) {
      if (!is_data_input(name)) sources.push_back(index_of(name, entry.place_of("input")));
    }
    previous = entry.name;
  }
}

/// Sorts the layers topologically, keeping the written order where possible.
void TomlLayers::sort() {
  std::vector<bool> sorted(entries_.size());
  while (order_.size() < entries_.size()) {
    const size_t before = order_.size();
    for (size_t index = 0; index < entries_.size(); ++index) {
      if (sorted[index] ||
          !std::ranges::all_of(sources_[index], [&](size_t i) { return sorted[i]; })) {
        continue;
      }
      sorted[index] = true;
      order_.push_back(index);
    }
    if (order_.size() == before) report_cycle(sorted);
  }
}

/// Every unsorted layer reads another unsorted layer, so following their inputs finds a cycle.
void TomlLayers::report_cycle(const std::vector<bool>& sorted) const {
  std::vector<size_t> path;
  size_t next = std::find(sorted.begin(), sorted.end(), false) - sorted.begin();
  while (std::ranges::find(path, next) == path.end()) {
    path.push_back(next);
    next = *std::ranges::find_if(sources_[next], [&](size_t i) { return !sorted[i]; });
  }
  std::string cycle = backticked(entries_[next].name);
  std::ranges::reverse(path);
  for (const size_t step : path) {
    cycle += " -> " + backticked(entries_[step].name);
    if (step == next) break;
  }
  throw_invalid_model("the graph has a cycle: " + cycle,
                      "change one `input`; a layer without one reads the layer written before it",
                      entries_[next].place_of("input"));
}

bool TomlLayers::has_type(const std::string& type) const {
  return std::ranges::find(entries_, type, &Entry::type) != entries_.end();
}

/// A `per_task` layer is built once for each of the job's prediction tasks, as `TASK.NAME`.
/// `task` lists one task's targets: a single one, or one for each label of a multi-label column.
std::string TomlLayers::name_for_task(const std::string& name, TaskTargets task) const {
  const std::string& task_name = task.front().task_name;
  return name.empty() || task_name.empty() || !entries_[index_of(name, {})].per_task
             ? name
             : task_name + '.' + name;
}

Value TomlLayers::build(GraphBuilder& builder, const config::Node& param_values) const {
  std::map<std::string, std::vector<Value>> built;  // One value, or one for each task.
  const auto values_of = [&](const std::string& name) {
    return is_data_input(name) ? std::vector{data_input(builder, name)} : built.at(name);
  };
  const std::vector<TaskTargets>& tasks = builder.tasks();
  for (const size_t index : order_) {
    const Entry& entry = entries_[index];
    for (size_t task = 0; task < (entry.per_task ? tasks.size() : 1); ++task) {
      LayerCall call{.type = entry.type,
                     .name = name_for_task(entry.name, tasks[task]),
                     .share = name_for_task(entry.share, tasks[task])};
      // A `per_task` layer reads only its own task's value of a `per_task` input. Any other layer
      // reads the values of all tasks.
      for (const std::string& name : *entry.inputs) {
        std::vector<Value> inputs = values_of(name);
        if (entry.per_task && inputs.size() > 1) inputs = {inputs[task]};
        call.inputs.insert(call.inputs.end(), inputs.begin(), inputs.end());
      }
      // The param `$outputs` is how many numbers the model, or this task, outputs per record.
      config::Node layer_params = param_values;
      layer_params.set(
          "outputs",
          config::Node::of_integer(entry.per_task ? output_width(tasks[task]) : builder.outputs()));
      built[entry.name].push_back(
          builder.add_from_toml(call, with_params(entry.settings, layer_params)));
    }
  }
  if (entries_[index_of(output_, {})].per_task) builder.set_task_outputs(built.at(output_));
  return built.at(output_).front();
}

}  // namespace edl
