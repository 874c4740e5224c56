#include "core/onnx/translation.h"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/checkpoint/sorted_rows.h"

namespace edl {
namespace {

[[noreturn]] void refuse_mismatch(const StoredModel& stored, const std::string& name) {
  throw UserError({.code = "invalid_model",
                   .message = fmt::format("the model's {} is not in {}, or has another shape there",
                                          backticked(name), printable(stored.path())),
                   .hint = "export with the zoo that the checkpoint was trained with"});
}

}  // namespace

OnnxValue Translation::data(const GraphNode& input) const {
  const std::string& name = inputs_.dense.at(input.dense_field.value_or(0));
  return input.shape.size() == 3 ? OnnxValue{.channels_first = name} : OnnxValue{.plain = name};
}

std::string Translation::plain(int node) {
  OnnxValue& value = values_[node];
  if (value.plain.empty()) value.plain = onnx.transpose(value.channels_first, {0, 2, 3, 1});
  return value.plain;
}

std::string Translation::channels_first(int node) {
  OnnxValue& value = values_[node];
  if (!has_channels_first(node)) value.channels_first = onnx.transpose(value.plain, {0, 3, 1, 2});
  return value.channels_first;
}

std::string Translation::tensor(const GraphNode& node, size_t which) {
  std::string& name = tensors_[node.tensors.at(which)];
  if (!name.empty()) return name;
  const TensorSpec& spec = graph.layout.tensors[node.tensors[which]];
  const TensorEntry* entry = stored_.find_tensor(spec.name);
  if (entry == nullptr || entry->shape != spec.shape) refuse_mismatch(stored_, spec.name);
  return name = onnx.floats(spec.name, spec.shape, stored_.read_tensor(*entry));
}

std::string Translation::vectors(const Bag& bag) {
  if (!rows_.contains(bag.table)) rows_[bag.table] = look_up(bag.table);
  const TableUse& use = graph.table_uses[bag.table];
  const OnnxIds& field = inputs_.ids[use.fields[bag.field]];
  std::string weights = field.weights;
  if (use.padding_id) {
    const auto padding = static_cast<int64_t>(*use.padding_id);
    weights = onnx.apply("Mul", {weights, ones_unless(onnx, field.ids, padding)});
  }
  const std::string factors = combining_factors(onnx, weights, bag.combiner);
  return onnx.apply("Mul", {rows_[bag.table][bag.field], onnx.unsqueeze(factors, 2)});
}

// All fields go through one lookup, since each would hold a copy of the table's ids.
std::vector<std::string> Translation::look_up(int table) {
  const TableSpec& spec = graph.layout.tables[table];
  const StoredTable* stored = stored_.find_table(spec.name);
  if (stored == nullptr || stored->dim != spec.dim) refuse_mismatch(stored_, spec.name);
  const std::vector<uint64_t> ids = sorted_ids(stored_, *stored);
  std::vector<float> weights = weights_of_ids(stored_, *stored, ids);
  weights.resize(weights.size() + spec.dim);  // A last row of zeros, for ids that have none.

  std::vector<int64_t> keys(ids.begin(), ids.end());
  if (keys.empty()) keys.push_back(0);  // The operator takes no empty list.
  std::vector<int64_t> row_numbers(keys.size());
  std::iota(row_numbers.begin(), row_numbers.end(), 0);

  std::vector<std::string> fields;
  for (const int field : graph.table_uses[table].fields) fields.push_back(inputs_.ids[field].ids);
  const std::string numbers = onnx.apply("LabelEncoder", {onnx.concatenate(fields, 1)},
                                         {{"keys_int64s", std::move(keys)},
                                          {"values_int64s", std::move(row_numbers)},
                                          {"default_int64", int64_t{std::ssize(ids)}}});
  const std::string rows = onnx.apply(
      "Gather",
      {onnx.floats(spec.name + ".weight", {std::ssize(ids) + 1, spec.dim}, weights), numbers});
  if (fields.size() == 1) return {rows};
  for (std::string& field : fields) field = onnx.apply("Shape", {field}, {{"start", int64_t{1}}});
  return onnx.apply_many("Split", {rows, onnx.concatenate(fields, 0)}, {{"axis", int64_t{1}}},
                         fields.size());
}

}  // namespace edl
