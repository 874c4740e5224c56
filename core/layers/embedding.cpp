// The data's id fields -> [fields, dim], or one vector when the fields' sizes differ.
#include <fmt/core.h>

#include "core/base/text.h"
#include "core/graph/lookup.h"
#include "core/layers/common.h"
#include "core/tensor/elementwise.h"

namespace edl {
namespace {

constexpr float first_row_bound = 0.05F;

struct Column {
  Bag bag;
  int64_t start = 0;  // The column's offset in a record's output.
  int64_t dim = 0;
};

class Embedding final : public Operation {
 public:
  Embedding(std::vector<Column> columns, int64_t width)
      : columns_(std::move(columns)), width_(width) {}

  void forward(const LayerWork& work) const override {
    fill_zeros(work.output);
    parallel_for(work.records, width_, [&](int64_t begin, int64_t end) {
      for (const Column& column : columns_) {
        with_width(column.dim, [&](auto dim) {
          const float* rows = work.rows.data();
          float* y = &work.output[column.start];
          work.lookup->each_id(column.bag, begin, end,
                               [=, this](int64_t record, int64_t row, float factor) {
                                 add_scaled(rows + row, factor, dim, y + (record * width_));
                               });
        });
      }
    });
  }

  /// Runs on one thread, since fields may share rows.
  void backward(const LayerWork& work) const override {
    for (const Column& column : columns_) {
      with_width(column.dim, [&](auto dim) {
        float* rows = work.row_gradients.data();
        const float* dy = &work.output_gradient[column.start];
        work.lookup->each_id(column.bag, 0, work.records,
                             [=, this](int64_t record, int64_t row, float factor) {
                               add_scaled(dy + (record * width_), factor, dim, rows + row);
                             });
      });
    }
  }

 private:
  std::vector<Column> columns_;
  int64_t width_;
};

/// The id fields that the `fields` globs match, in the order of the globs and then of the data.
std::vector<int> chosen_fields(const NodeSetup& setup) {
  std::vector<std::string> names;
  for (const IdField& field : setup.graph().schema.ids) names.push_back(field.name);
  std::vector<int> chosen;
  for (const std::string& glob : setup.settings().texts("fields")) {
    bool matched = glob == "*";
    for (int field = 0; field < std::ssize(names); ++field) {
      if (glob != names[field] && !matches_glob(glob, names[field])) continue;
      matched = true;
      if (std::ranges::find(chosen, field) == chosen.end()) chosen.push_back(field);
    }
    if (!matched) {
      setup.fail(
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
std::string table_name(const NodeSetup& setup, const IdField& field) {
  const Settings& settings = setup.settings();
  if (settings.flag("one_table")) return setup.own_table("");
  const Graph& graph = setup.graph();
  const std::string& name = field.table.empty() ? field.name : field.table;
  const bool spans_layers = std::ranges::any_of(graph.schema.ids, [&](const IdField& other) {
    return other.table_spans_layers && other.table == name;
  });
  if (!spans_layers) return setup.own_table(name);

  const auto fixed_dim = [](const Settings& of) {
    return of.flag("fixed_dim") ? of.integer("dim") : 0;
  };
  for (const GraphNode& node : graph.nodes) {
    if (node.type != "embedding" || node.settings.flag("one_table")) continue;
    if (fixed_dim(node.settings) != fixed_dim(settings)) continue;
    for (const Bag& bag : node.bags) {
      const IdField& read = graph.schema.ids[graph.table_uses[bag.table].fields[bag.field]];
      if (read.table == name) return graph.layout.tables[bag.table].name;
    }
  }
  return setup.own_table(name);
}

OperationPtr make_embedding(NodeSetup& setup) {
  const Settings& settings = setup.settings();
  std::optional<uint64_t> padding_id;
  if (settings.integer("padding_id") >= 0) padding_id = settings.integer("padding_id");

  std::vector<Column> columns;
  int64_t width = 0;
  for (const int index : chosen_fields(setup)) {
    const IdField& field = setup.graph().schema.ids[index];
    TableSpec table{.name = table_name(setup, field),
                    .dim = settings.integer("dim"),
                    .initializer = {Initializer::Kind::uniform, first_row_bound}};
    if (!settings.flag("fixed_dim")) table.dim = field.embedding_dim.value_or(table.dim);
    const Combiner combiner = combiner_of(settings.text("combiner"), field);
    columns.push_back({setup.add_bag(table, padding_id, index, combiner), width, table.dim});
    width += table.dim;
  }
  if (columns.empty()) return nullptr;

  const int64_t dim = columns.front().dim;
  const bool even = std::ranges::all_of(columns, [&](const Column& c) { return c.dim == dim; });
  setup.set_output(even ? Shape{std::ssize(columns), dim} : Shape{width});
  return std::make_shared<Embedding>(std::move(columns), width);
}

}  // namespace

LayerKind embedding_layer() {
  std::vector<Param> settings = {
      size_setting("dim", "The numbers in a row, unless a feature has its own `embedding_dim`."),
      {"fields", std::vector<std::string>{"*"}, "Names or globs of the id columns to read."},
      {"fixed_dim", false, "Whether `dim` holds whatever the features say."},
      {"one_table", false, "Whether all fields share one table."},
      {"padding_id", -1, "An id that stands for nothing; -1 for none.", -1},
      {.name = "combiner",
       .value = "field",
       .help = "How a list of ids becomes one vector; `field` leaves it to the feature.",
       .choices = {"field", "sum", "mean", "sqrtn"}}};
  return {"embedding", std::move(settings), make_embedding, 0, 0};
}

}  // namespace edl
