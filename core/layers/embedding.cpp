// The data's id fields -> [fields, dim], or one vector when the fields' sizes differ.
#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/layers/common.h"

namespace edl {
namespace {

constexpr float first_row_bound = 0.05F;

/// The id fields that the `fields` globs match, in the order of the globs and then of the data.
std::vector<int> chosen_fields(const LayerScope& scope) {
  std::vector<std::string> names;
  for (const IdField& field : scope.graph().schema.ids) names.push_back(field.name);
  std::vector<int> chosen;
  for (const std::string& glob : scope.settings().texts("fields")) {
    bool matched = glob == "*";
    for (int field = 0; field < std::ssize(names); ++field) {
      if (glob != names[field] && !matches_glob(glob, names[field])) continue;
      matched = true;
      if (std::ranges::find(chosen, field) == chosen.end()) chosen.push_back(field);
    }
    if (!matched) {
      scope.fail(
          fmt::format("reads {}, but the data has no such column of ids", backticked(glob)),
          names.empty() ? "list it in `data.categorical` or `data.ids`" : suggestion(glob, names));
    }
  }
  return chosen;
}

Combiner combiner_of(const std::string& name, const IdField& field) {
  if (name == "field") return field.combiner;
  if (name == "sum") return Combiner::sum;
  return name == "mean" ? Combiner::mean : Combiner::sqrtn;
}

/// A table that the job names is created by the first layer to read it, and later layers share it.
/// Layers with `fixed_dim`, such as linear terms, share only with such layers of the same `dim`.
std::string table_name(const LayerScope& scope, const IdField& field) {
  const Settings& settings = scope.settings();
  if (settings.flag("one_table")) return scope.full_name("");
  const Graph& graph = scope.graph();
  const std::string& name = field.table.empty() ? field.name : field.table;
  const bool spans_layers = std::ranges::any_of(graph.schema.ids, [&](const IdField& other) {
    return other.table_spans_layers && other.table == name;
  });
  if (!spans_layers) return scope.full_name(name);

  const auto fixed_dim = [](const Settings& of) {
    return of.flag("fixed_dim") ? of.integer("dim") : 0;
  };
  for (const GraphLayer& layer : graph.layers) {
    if (layer.type != "embedding" || layer.settings.flag("one_table")) continue;
    if (fixed_dim(layer.settings) != fixed_dim(settings)) continue;
    for (const Bag& bag : layer.bags) {
      const IdField& read = graph.schema.ids[graph.table_uses[bag.table].fields[bag.field]];
      if (read.table == name) return graph.layout.tables[bag.table].name;
    }
  }
  return scope.full_name(name);
}

Var build_embedding(const LayerScope& scope) {
  const Settings& settings = scope.settings();
  std::optional<uint64_t> padding_id;
  if (settings.integer("padding_id") >= 0) padding_id = settings.integer("padding_id");

  std::vector<Bag> bags;  // One per field: its ids' rows, combined into one vector.
  for (const int index : chosen_fields(scope)) {
    const IdField& field = scope.graph().schema.ids[index];
    TableSpec table{.name = table_name(scope, field),
                    .dim = settings.integer("dim"),
                    .initializer = {Initializer::Kind::uniform, first_row_bound},
                    .id_limit = scope.id_limit()};
    if (field.starts_at_zero) table.initializer = {};
    if (!settings.flag("fixed_dim")) table.dim = field.embedding_dim.value_or(table.dim);
    const Combiner combiner = combiner_of(settings.text("combiner"), field);
    try {
      bags.push_back(scope.editor().add_bag(table, padding_id, index, combiner));
    } catch (const OperandError& error) {
      scope.fail(
          error.what(),
          "give the features that share a table the same `embedding_dim`, and its layers the "
          "same `dim`; a layer with `fixed_dim` keeps rows of another length apart");
    }
  }
  if (bags.empty()) return {};  // With no id fields, the layer is left out of the graph.

  const Var vectors = ops::embedding_bags(scope.editor().program(), bags);
  const int64_t dim = bags.front().dim;
  const bool even = std::ranges::all_of(bags, [&](const Bag& bag) { return bag.dim == dim; });
  return even ? ops::reshape(vectors, batched({std::ssize(bags), dim})) : vectors;
}

}  // namespace

LayerKind embedding_layer() {
  std::vector<Param> settings = {
      size_setting("dim", "The numbers in a row, unless a feature has its own `embedding_dim`."),
      {"fields", std::vector<std::string>{"*"}, "Names or globs of the id columns to read."},
      {"fixed_dim", false, "Whether `dim` holds whatever the features say."},
      {"one_table", false, "Whether all fields share one table."},
      {"padding_id", -1, "An id that stands for nothing; -1 for none.", /*at_least=*/-1},
      {.name = "combiner",
       .value = "field",
       .help = "How a list of ids becomes one vector; `field` leaves it to the feature.",
       .choices = {"field", "sum", "mean", "sqrtn"}}};
  return {"embedding", std::move(settings), build_embedding, /*least_inputs=*/0, /*most_inputs=*/0};
}

}  // namespace edl
