// Writes a model's graph as ONNX nodes, by asking each primitive operation for its ONNX form. ONNX
// values are passed around by name. A "table" is an embedding table, a "field" is one input of ids,
// and a "bag" is a field's lookup in a table, whose rows are combined for each record.
#include "core/onnx/translation.h"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/graph/passes.h"
#include "core/onnx/table_lookup.h"
#include "core/ops/primitive.h"

namespace edl {
namespace {

[[noreturn]] void refuse_mismatch(const StoredModel& stored, const std::string& name) {
  throw UserError({.code = "invalid_model",
                   .message = fmt::format("the model's {} is not in {}, or has another shape there",
                                          backticked(name), printable(stored.path())),
                   .hint = "export with the zoo that the checkpoint was trained with"});
}

/// Writes the ONNX nodes of one graph. ONNX has an image's channels first and edl has them last,
/// which takes many transposes. So each transpose is remembered, moved past elementwise operators,
/// and dropped where it meets its inverse.
class Translation final : public OnnxEmitter {
 public:
  Translation(OnnxWriter& onnx, const Graph& graph, StoredModel& stored, const OnnxInputs& inputs)
      : onnx_(onnx), graph_(graph), stored_(stored), inputs_(inputs) {}

  std::string apply(const std::string& op, const OnnxNames& inputs,
                    const OnnxAttributes& attributes) override {
    return onnx_.apply(op, inputs, attributes);
  }

  std::string elementwise(const std::string& op, const OnnxNames& inputs) override {
    OnnxNames sources;
    Shape order;
    for (const std::string& input : inputs) {
      const auto found = transposes_.find(input);
      const bool agrees =
          found != transposes_.end() && (order.empty() || order == found->second.order);
      if (!agrees && !scalars_.contains(input)) return onnx_.apply(op, inputs);
      if (agrees) order = found->second.order;
      sources.push_back(agrees ? found->second.source : input);
    }
    return transpose(onnx_.apply(op, sources), order);
  }

  std::string transpose(const std::string& x, const Shape& order) override {
    Transposition combined{x, order};
    if (const auto first = transposes_.find(x); first != transposes_.end()) {
      combined.source = first->second.source;
      for (int64_t& axis : combined.order) axis = first->second.order[axis];
    }
    if (std::ranges::is_sorted(combined.order)) return combined.source;
    const std::string result = onnx_.transpose(combined.source, combined.order);
    return transposes_.emplace(result, combined).first->first;
  }

  std::string float_constant(double value) override {
    return *scalars_.insert(onnx_.real(value)).first;
  }

  /// Each size is `count` times the batch size to the power of `records_power`.
  std::string sizes(const Dims& dims) override {
    Shape counts;
    Shape powers;
    for (const Size size : dims) {
      counts.push_back(size.count);
      powers.push_back(size.records_power);
    }
    if (std::ranges::count(powers, 0) == std::ssize(powers)) return onnx_.integers(counts);
    const std::string factors = onnx_.apply("Pow", {onnx_.batch_size(), onnx_.integers(powers)});
    return onnx_.apply("Mul", {onnx_.integers(counts), factors});
  }

  std::string size(Size size) override {
    return size.is_fixed() ? onnx_.integer(size.count) : onnx_.apply("Squeeze", {sizes({size})});
  }

  /// The rows [batch, n, dim] of the bag's n ids per record, multiplied by `bag_factors`.
  std::string bag_vectors(const Bag& bag) override {
    if (!field_rows_.contains(bag.table)) field_rows_[bag.table] = look_up_fields(bag.table);
    const std::string factors = onnx_.unsqueeze(bag_factors(bag), 2);
    return onnx_.apply("Mul", {field_rows_[bag.table][bag.field], factors});
  }

  /// What each id's row is multiplied by, before the rows of a bag are combined.
  std::string bag_factors(const Bag& bag) override {
    const TableUse& use = graph_.table_uses[bag.table];
    const OnnxIds& field = inputs_.ids[use.fields[bag.field]];
    std::string weights = field.weights;
    if (use.padding_id) {
      const auto padding = static_cast<int64_t>(*use.padding_id);
      weights = onnx_.apply("Mul", {weights, ones_unless_equal(onnx_, field.ids, padding)});
    }
    return combining_factors(onnx_, weights, bag.combiner);
  }

  std::string table_rows(int table, const std::string& ids) override {
    const TableSpec& spec = graph_.layout.tables[table];
    const StoredTable* stored = stored_.find_table(spec.name);
    if (stored == nullptr || stored->dim != spec.dim) refuse_mismatch(stored_, spec.name);
    return tables_.try_emplace(table, onnx_, stored_, *stored).first->second.rows_of(ids);
  }

  /// Writes the node whose first output is `result`, given the ONNX names of its inputs. Returns
  /// the ONNX name of `result`, or an empty string if the node has no ONNX form.
  std::string write(Var result, const OnnxNames& inputs) {
    if (const std::optional<int> input = result.program->value(result.id).input) {
      return feed(graph_.feeds[*input]);
    }
    const std::optional<Tensor> constant = result.constant_value();
    if (!constant) return result.primitive().write_onnx(*this, {inputs, result});
    std::string name = onnx_.constant(*constant);
    if (result.rank() == 0) scalars_.insert(name);
    return name;
  }

 private:
  struct Transposition {
    std::string source;
    Shape order;
  };

  /// Writes one of the graph's inputs: a weight, a dense input or padded ids. A dense input of
  /// three axes is an image.
  std::string feed(const Feed& source) {
    if (source.kind == Feed::Kind::weight_tensor)
      return tensor(graph_.layout.tensors[source.index]);
    if (source.kind != Feed::Kind::dense) return padded_ids(source);
    const std::string& name = inputs_.dense.at(source.index);
    return graph_.schema.dense[source.index].shape.size() == 3 ? transpose(name, {0, 2, 3, 1})
                                                               : name;
  }

  /// Writes a weight in PyTorch's shape, and returns it in the layout that edl has in memory.
  std::string tensor(const TensorSpec& spec) {
    const TensorEntry* entry = stored_.find_tensor(spec.name);
    if (entry == nullptr || entry->shape != spec.shape) refuse_mismatch(stored_, spec.name);
    std::string name =
        onnx_.weights(spec.name, OnnxType::float32, spec.shape, [&](const auto& put) {
          const std::vector<float> values = stored_.read_tensor(*entry);
          put(std::as_bytes(std::span(values)));
        });
    // In memory, the weight is reshaped to `stored_axes` and then permuted by `memory_order`.
    if (spec.memory_order.empty()) return name;
    if (spec.stored_axes != spec.shape) {
      name = onnx_.apply("Reshape", {name, onnx_.integers(spec.stored_axes)});
    }
    return transpose(name, {spec.memory_order.begin(), spec.memory_order.end()});
  }

  /// Each field's first `source.length` ids, padded with zeros, or their mask. In the input, a
  /// weight of 0 marks a position that holds no id.
  std::string padded_ids(const Feed& source) {
    OnnxNames fields;
    for (const int field : source.fields) {
      const OnnxIds& ids = inputs_.ids[field];
      const std::string present = onnx_.cast(ids.weights, OnnxType::boolean);
      const std::string values = source.kind == Feed::Kind::id_mask
                                     ? onnx_.cast(present, OnnxType::float32)
                                     : onnx_.apply("Where", {present, ids.ids, onnx_.integer(0)});
      const std::string padded =
          onnx_.apply("Pad", {values, onnx_.integers({0, 0, 0, source.length})});
      fields.push_back(onnx_.unsqueeze(onnx_.slice(padded, /*axis=*/1, 0, source.length), 1));
    }
    return onnx_.concatenate(fields, 1);
  }

  /// The rows [batch, n, dim] of each field of the table. The fields share one lookup, since each
  /// lookup may store another copy of all the table's ids in the ONNX file.
  OnnxNames look_up_fields(int table) {
    OnnxNames fields =
        mapped(graph_.table_uses[table].fields, [&](int field) { return inputs_.ids[field].ids; });
    OnnxNames used = fields;
    std::erase(used, "");  // A field that the model does not read has no name.
    OnnxNames rows = {table_rows(table, onnx_.concatenate(used, 1))};
    if (used.size() > 1) {
      for (std::string& ids : used) ids = onnx_.apply("Shape", {ids}, {{"start", int64_t{1}}});
      rows = onnx_.apply_many("Split", {rows[0], onnx_.concatenate(used, 0)},
                              {{"axis", int64_t{1}}}, used.size());
    }
    for (size_t next = 0; std::string & field : fields) {
      if (!field.empty()) field = rows[next++];
    }
    return fields;
  }

  OnnxWriter& onnx_;
  const Graph& graph_;
  StoredModel& stored_;
  const OnnxInputs& inputs_;
  std::map<std::string, Transposition> transposes_;  // By the ONNX name of each one's output.
  std::set<std::string> scalars_;                    // Constants that need no transposing.
  std::map<int, OnnxTable> tables_;
  std::map<int, OnnxNames> field_rows_;  // The result of `look_up_fields`, by table.
};

}  // namespace

void refuse_onnx(const std::string& problem, const std::string& remedy) {
  throw UserError({.code = "cannot_export",
                   .message = problem,
                   .hint = remedy + ", or export the weights alone to a `.safetensors` file"});
}

std::string write_graph(OnnxWriter& onnx, const Graph& graph, StoredModel& stored,
                        const OnnxInputs& inputs) {
  Translation translation(onnx, graph, stored, inputs);
  Program program = graph.program;
  choose_mode(program, /*training=*/false);
  const std::vector<int> reader_counts = program.count_readers({graph.logits});
  OnnxNames names(program.value_count());
  for (const ProgramNode& node : program.nodes()) {
    if (!Program::is_needed(node, reader_counts)) continue;
    const GraphLayer& layer = graph.layers[node.layer];
    onnx.set_name_prefix(layer.name);
    OnnxNames operands;
    for (const int id : node.inputs) operands.push_back(names[id]);
    names[node.outputs[0]] = translation.write(program.var(node.outputs[0]), operands);
    if (!names[node.outputs[0]].empty()) continue;
    const bool is_plugin = node.primitive->traits().name == "plugin";
    refuse_onnx(fmt::format("layer {} has the {} {}, which has no ONNX export",
                            backticked(layer.name), is_plugin ? "plug-in type" : "primitive",
                            backticked(is_plugin ? layer.type : node.primitive->traits().name)),
                "train the model with built-in layers");
  }
  return names[graph.logits];
}

}  // namespace edl
