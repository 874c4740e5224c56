// A model with weights and a minibatch of keyed random numbers, for tests of the compute engine.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "core/base/blob.h"
#include "core/model/model.h"

namespace edl::test {

inline Schema schema_of(std::vector<DenseField> dense, int64_t id_fields = 0, int64_t classes = 3) {
  Schema schema{.dense = std::move(dense)};
  for (int64_t field = 0; field < id_fields; ++field) {
    schema.ids.push_back({"c" + std::to_string(field), "c" + std::to_string(field)});
  }
  for (int64_t index = 0; index < classes; ++index)
    schema.targets.front().classes.push_back(std::to_string(index));
  if (classes > 0) schema.targets.front().task = classes == 2 ? Task::binary : Task::multiclass;
  return schema;
}

inline ModelDefinition definition_of(const std::string& def, const std::string& params = "") {
  return ModelDefinition::find({.def = def, .params = config::Node::of_string(params)});
}

inline Model model_of_graph(const std::string& toml, const Schema& schema,
                            std::vector<std::string> freeze = {}) {
  return ModelDefinition::find({.def = "graph", .freeze = std::move(freeze)}, toml).build(schema);
}

inline std::vector<float> random_floats(RandomKey key, int64_t count) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = (2 * key.uniform(i)) - 1;
  return values;
}

/// Each record has 0 to 3 weighted ids below 6 in each field.
inline Minibatch random_minibatch(const Schema& schema, int64_t records, uint64_t seed = 0) {
  const RandomKey key(seed);
  Minibatch minibatch{.records = records};
  for (const DenseField& field : schema.dense) {
    minibatch.dense.push_back(
        {field.name, field.shape,
         random_floats(key.with(field.name), records * element_count(field.shape))});
  }
  for (const IdField& field : schema.ids) {
    const RandomKey field_key = key.with(field.name);
    IdInput& input = minibatch.ids.emplace_back(IdInput{.name = field.name, .offsets = {0}});
    for (int64_t record = 0; record < records; ++record) {
      for (uint64_t i = 0; i < field_key.below(record, 4); ++i) {
        input.values.push_back(field_key.with(record).below(i, 6));
        input.weights.push_back(0.5F + field_key.with(record).uniform(i + 4));
      }
      input.offsets.push_back(input.values.size());
    }
  }
  if (schema.is_retrieval()) {
    for (int64_t record = 0; record < records; ++record) {
      minibatch.items.push_back(key.with("item").below(record, 20));
      minibatch.item_log_shares.push_back(-1 - key.with("share").uniform(minibatch.items.back()));
    }
    return minibatch;
  }
  for (const Target& target : schema.targets) {
    const RandomKey label = key.with(target.qualified("label"));
    for (int64_t record = 0; record < records; ++record) {
      minibatch.labels.push_back(
          target.classes.empty() ? label.uniform(record)
                                 : static_cast<float>(label.below(record, target.classes.size())));
    }
  }
  return minibatch;
}

class ModelHarness {
 public:
  ModelHarness(Model fitted, Minibatch records, int threads = 1)
      : model(std::move(fitted)),
        minibatch(std::move(records)),
        network(model.make_network({.max_records = minibatch.records, .threads = threads})),
        weights(allocate(model.layout().size, 0)),
        gradients(allocate(model.layout().size, NAN)) {
    for (const TensorSpec& spec : model.layout().tensors)
      initialize(spec, 0, part(weights, spec.name));
    fetch_rows();
  }

  /// Gives the minibatch's ids rows that depend on the table and the id alone.
  void fetch_rows() {
    const TableIds& ids = network->collect_ids(minibatch);
    rows.clear();
    size_t next = 0;
    for (size_t table = 0; table < ids.counts.size(); ++table) {
      const TableSpec& spec = model.layout().tables[table];
      for (uint32_t i = 0; i < ids.counts[table]; ++i) {
        const std::vector<float> row = row_of(spec, ids.ids[next++]);
        rows.insert(rows.end(), row.begin(), row.end());
      }
    }
    row_gradients.assign(rows.size(), NAN);
  }

  static std::vector<float> row_of(const TableSpec& table, uint64_t id) {
    return random_floats(RandomKey().with(table.name).with(id), table.dim);
  }

  double train(uint64_t seed = 0) {
    return network->train(minibatch, RandomKey(seed), {weights, rows}, {gradients, row_gradients});
  }

  std::vector<float> infer() {
    const Inference inference = network->infer(minibatch, {weights, rows});
    return {inference.outputs.begin(), inference.outputs.end()};
  }

  [[nodiscard]] const TensorSpec& spec_of(const std::string& name) const {
    for (const TensorSpec& spec : model.layout().tensors) {
      if (spec.name == name) return spec;
    }
    throw std::invalid_argument("no tensor " + name);
  }

  /// One tensor of `weights` or `gradients`, in the memory layout.
  [[nodiscard]] std::span<float> part(std::span<float> all, const std::string& name) const {
    return all.subspan(spec_of(name).offset, spec_of(name).size());
  }

  /// One tensor of `weights` or `gradients`, in the stored layout.
  [[nodiscard]] std::vector<float> stored(std::span<float> all, const std::string& name) const {
    std::vector<float> values(spec_of(name).size());
    to_stored_layout(spec_of(name), part(all, name), values);
    return values;
  }

  [[nodiscard]] std::vector<float> all_gradients() const {
    std::vector<float> values(gradients.begin(), gradients.end());
    values.insert(values.end(), row_gradients.begin(), row_gradients.end());
    return values;
  }

  std::vector<Blob> memory;
  Model model;
  Minibatch minibatch;
  std::unique_ptr<Network> network;
  std::span<float> weights;
  std::span<float> gradients;
  std::vector<float> rows;
  std::vector<float> row_gradients;

 private:
  std::span<float> allocate(int64_t count, float value) {
    const auto floats =
        memory.emplace_back(HeapAllocator().allocate(count * sizeof(float))).as<float>();
    std::ranges::fill(floats, value);
    return floats;
  }
};

/// The greatest difference, relative to the greatest expected value. A NaN gives infinity.
inline double relative_error(std::span<const float> actual, std::span<const float> expected) {
  if (actual.size() != expected.size()) return INFINITY;
  double error = 0;
  double scale = 1e-30;
  for (size_t i = 0; i < actual.size(); ++i) {
    const double difference = std::abs(double{actual[i]} - expected[i]);
    if (std::isnan(difference)) return INFINITY;
    error = std::max(error, difference);
    scale = std::max<double>(scale, std::abs(expected[i]));
  }
  return error / scale;
}

}  // namespace edl::test
