// The embedding layer. It turns a record's id fields into [fields, dim], or into one flat vector
// when the fields' dims differ. Sequences give [positions, fields · dim], newest item last.
// A Bag is one field's lookup in a table, as in PyTorch's EmbeddingBag. `scope` gives the layer's
// settings and the graph being built.
#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/layers/common.h"
#include "core/schema/tower_name.h"

namespace edl {
namespace {

/// The id fields whose names match `glob`. If there are none, the fields that read the data column
/// called `glob`.
std::vector<int> matching_fields(const std::vector<IdField>& fields, const std::string& glob) {
  std::vector<int> by_name;
  std::vector<int> by_column;
  for (int field = 0; field < std::ssize(fields); ++field) {
    const std::string& name = fields[field].name;
    if (glob == name || matches_glob(glob, name)) by_name.push_back(field);
    if (lowercase(glob) == lowercase(fields[field].column)) by_column.push_back(field);
  }
  return by_name.empty() ? by_column : by_name;
}

/// The id fields that a setting's globs match, in the order of the globs and then of the data.
/// A field is listed once, unless the same glob is written again, as when two history sequences are
/// compared with the same target field.
std::vector<int> listed_fields(const LayerScope& scope, const char* setting) {
  const std::vector<IdField>& fields = scope.graph().schema.ids;
  std::vector<int> chosen;
  std::set<std::string> earlier_globs;
  for (const std::string& glob : scope.settings().texts(setting)) {
    const bool is_repeated = !earlier_globs.insert(glob).second;
    const std::vector<int> matches = matching_fields(fields, glob);
    if (matches.empty() && glob != "*") {
      scope.fail(fmt::format("reads {}, but the data has no such column of ids", backticked(glob)),
                 fields.empty() ? "list it in `data.categorical` or `data.ids`"
                                : suggestion(glob, mapped(fields, &IdField::name)));
    }
    for (const int field : matches) {
      if (is_repeated || std::ranges::find(chosen, field) == chosen.end()) chosen.push_back(field);
    }
  }
  return chosen;
}

Combiner combiner_of(const std::string& name, const IdField& field) {
  if (name == "field") return field.combiner;
  if (name == "sum") return Combiner::sum;
  return name == "mean" ? Combiner::mean : Combiner::sqrtn;
}

/// The name of the field's embedding table. A table named by the job key `features.NAME.table` is
/// created by the first layer to read it, and later layers share it. A layer with `fixed_dim`, such
/// as a linear term, shares only with other `fixed_dim` layers of the same `dim`.
std::string table_name(const LayerScope& scope, const IdField& field) {
  const Settings& settings = scope.settings();
  if (settings.flag("one_table")) return scope.full_name("");
  const Graph& graph = scope.graph();
  const std::string& name = field.table.empty() ? field.name : field.table;
  const bool spans_layers = std::ranges::any_of(graph.schema.ids, [&](const IdField& other) {
    return other.layers_share_table && other.table == name;
  });
  if (!spans_layers) return scope.full_name(name);

  const auto fixed_dim = [](const Settings& of) {
    return of.flag("fixed_dim") ? of.integer("dim") : 0;
  };
  for (const GraphLayer& layer : graph.layers) {
    if (layer.type != "embedding" || layer.settings.flag("one_table")) continue;
    if (fixed_dim(layer.settings) != fixed_dim(settings)) continue;
    for (const Bag& bag : layer.bags) {
      // `bag.field` indexes the list of the fields that use the bag's table.
      const IdField& other = graph.schema.ids[graph.table_uses[bag.table].fields[bag.field]];
      if (other.table == name) return graph.layout.tables[bag.table].name;
    }
  }
  return scope.full_name(name);
}

/// Concatenates the sequences' vectors at each position, padding to the longest `max_length`.
Var embed_sequences(const LayerScope& scope, const std::vector<Bag>& bags,
                    const std::vector<int>& fields, int sequence_field) {
  const Graph& graph = scope.graph();
  int64_t positions = 0;
  for (size_t i = 0; i < bags.size(); ++i) {
    if (bags[i].combiner != Combiner::none) {
      throw_needs_vector(fmt::format("layer {} (embedding), which reads {} too,",
                                     backticked(graph.layers.back().name),
                                     backticked(graph.schema.ids[fields[i]].name)),
                         graph.schema.ids[sequence_field], scope.place());
    }
    positions = std::max(positions, graph.schema.ids[fields[i]].max_length);
  }
  if (scope.settings().real("id_dropout") > 0)
    scope.fail("reads a sequence, which takes no `id_dropout`", "remove it");
  Program& program = scope.editor().program();
  // Marks this layer's output as a sequence, with a mask that tells items from padding.
  scope.editor().set_mask(ops::sequence_mask(program, bags, positions), sequence_field);
  return ops::embedding_sequences(program, bags, positions);
}

/// Applies `id_dropout`. Unlike dropout, it zeros whole vectors and does not scale the kept ones.
Var drop_ids(const LayerScope& scope, Var vectors, const std::vector<Bag>& bags) {
  const double rate = scope.settings().real("id_dropout");
  if (rate == 0) return vectors;
  std::vector<int64_t> bag_of_float;
  for (int64_t i = 0; const Bag& bag : bags) bag_of_float.insert(bag_of_float.end(), bag.dim, i++);
  Program& program = *vectors.program;
  const Var draws = ops::gather(
      ops::random_uniform(program, with_batch_axis({std::ssize(bags)}), scope.random_stream()),
      ops::integers(program, {std::ssize(bag_of_float)}, bag_of_float), 1);
  const Var is_dropped = ops::less(draws, ops::scalar_like(draws, rate));
  return ops::when_training(ops::where(is_dropped, ops::scalar_like(vectors, 0), vectors), vectors);
}

Var build_embedding(const LayerScope& scope) {
  const Settings& settings = scope.settings();
  std::optional<uint64_t> padding_id;
  if (settings.integer("padding_id") >= 0) padding_id = settings.integer("padding_id");

  std::vector<int> fields = listed_fields(scope, "fields");
  for (const int field : listed_fields(scope, "exclude")) std::erase(fields, field);
  if (const std::string& tower = settings.text("tower"); tower != "any") {
    std::erase_if(fields, [&](int field) {
      return tower_name(scope.graph().schema.ids[field].tower) != tower;
    });
  }

  std::optional<int> sequence_field;  // The first field that is read as a sequence.
  std::vector<Bag> bags;              // One per field.
  for (const int index : fields) {
    const IdField& field = scope.graph().schema.ids[index];
    TableSpec table{.name = table_name(scope, field),
                    .dim = settings.integer("dim"),
                    .initializer = {Initializer::Kind::uniform,
                                    static_cast<float>(settings.real("init_range"))},
                    .id_limit = scope.id_limit(),     // The row count, if the model fixes it.
                    .life_cycle = field.life_cycle};  // When ids get rows, and when rows expire.
    if (field.starts_at_zero || table.initializer.scale == 0) table.initializer = {};
    if (!settings.flag("fixed_dim")) table.dim = field.embedding_dim.value_or(table.dim);
    const Combiner combiner = combiner_of(settings.text("combiner"), field);
    // A field whose rows are not combined is a sequence. Only a sequence has a `max_length`.
    if (combiner == Combiner::none && !sequence_field) sequence_field = index;
    if (field.max_length > 0 && padding_id)
      scope.fail("reads a sequence, which has a mask and no `padding_id`", "remove `padding_id`");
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
  if (sequence_field) return embed_sequences(scope, bags, fields, *sequence_field);

  const Var vectors = drop_ids(scope, ops::embedding_bags(scope.editor().program(), bags), bags);
  const int64_t dim = bags.front().dim;
  const bool same_dim = std::ranges::all_of(bags, [&](const Bag& bag) { return bag.dim == dim; });
  return same_dim ? ops::reshape(vectors, with_batch_axis({std::ssize(bags), dim})) : vectors;
}

}  // namespace

LayerKind embedding_layer() {
  std::vector<Param> settings = {
      size_setting("dim", "The numbers in a row, unless a feature has its own `embedding_dim`."),
      {"fields", std::vector<std::string>{"*"}, "Names or globs of the id columns to read."},
      {"exclude", std::vector<std::string>{}, "Names or globs among those to leave out."},
      {.name = "tower",
       .value = "any",
       .help = "In a retrieval model: the tower whose columns it reads.",
       .choices = {"any", "query", "item"}},
      {.name = "id_dropout",
       .value = 0.0,
       .help = "The share of vectors that training replaces by zeros, as a new id's will be.",
       .at_least = 0,
       .below = 1},
      {"init_range", 0.05, "New rows are uniform between this and its negative.", /*at_least=*/0,
       /*at_most=*/1000},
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
