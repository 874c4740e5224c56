// A model of tests/reference/imported as a classifier, with the data that imported.py trains it on.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "core/graph/graph_editor.h"
#include "core/graph/graph_network.h"
#include "core/onnx_import/onnx_model.h"
#include "core/ops/ops.h"
#include "tests/support/model_harness.h"

namespace edl::test {

inline OnnxModel stored_model(const std::string& name) {
  return OnnxModel::read("tests/reference/imported/" + name + ".onnx");
}

struct ImportOptions {
  int threads = 1;
  std::vector<std::string> tables;
  std::vector<std::string> freeze;
};

class ImportedModel {
 public:
  /// Builds from the serialised model, as a job's hosts do.
  explicit ImportedModel(const OnnxModel& model, const ImportOptions& options = {})
      : graph_(graph_of(OnnxModel::parse(model.serialize(), "net.onnx"), options)),
        network_(make_graph_network(graph_, {.max_records = 8, .threads = options.threads})),
        weights_(floats_for(*graph_)),
        gradients_(floats_for(*graph_)) {
    for (const TensorSpec& tensor : graph_->layout.tensors) {
      from_stored_layout(tensor, model.values(tensor.name).value(), part(weights_, tensor));
    }
    for (const TableSpec& table : graph_->layout.tables) {
      tables_.push_back(model.values(table.name + ".weight").value());
    }
  }

  [[nodiscard]] const Graph& graph() const { return *graph_; }

  /// One step of SGD. Returns the loss.
  double step(int number, int64_t records, uint64_t seed = 0) {
    constexpr float rate = 0.02F;
    const Minibatch minibatch = minibatch_of(number, records);
    const std::vector<float*> places = row_places(minibatch);
    std::vector<float> rows;
    rows.reserve(places.size());
    for (const float* place : places) rows.push_back(*place);
    std::vector<float> row_gradients(rows.size());
    const double loss = network_->train(minibatch, RandomKey(seed), {weights_.as<float>(), rows},
                                        {gradients_.as<float>(), row_gradients});
    for (size_t i = 0; i < places.size(); ++i) *places[i] -= rate * row_gradients[i];
    for (const TensorSpec& tensor : graph_->layout.tensors) {
      const Floats values = part(weights_, tensor);
      const Floats gradient = part(gradients_, tensor);
      for (size_t i = 0; i < values.size(); ++i) {
        values[i] -=
            tensor.momentum ? *tensor.momentum * (values[i] - gradient[i]) : rate * gradient[i];
      }
    }
    return loss;
  }

  /// Ten steps, of which the last is short. Returns each weight in its stored layout.
  std::map<std::string, std::vector<float>> train() {
    for (int number = 0; number < 10; ++number) step(number, number < 9 ? 8 : 3);
    std::map<std::string, std::vector<float>> values;
    for (const TensorSpec& tensor : graph_->layout.tensors) {
      values[tensor.name].resize(tensor.size());
      to_stored_layout(tensor, part(weights_, tensor), values[tensor.name]);
    }
    for (size_t table = 0; table < tables_.size(); ++table) {
      values[graph_->layout.tables[table].name + ".weight"] = tables_[table];
    }
    return values;
  }

  std::vector<float> first_logits() {
    const Minibatch minibatch = minibatch_of(0, 8);
    network_->collect_ids(minibatch);
    const ConstFloats logits = network_->infer(minibatch, {weights_.as<float>(), {}}).logits;
    return {logits.begin(), logits.end()};
  }

 private:
  static std::shared_ptr<const Graph> graph_of(const OnnxModel& model,
                                               const ImportOptions& options) {
    std::vector<DenseField> fields;
    for (const OnnxPort& port : model.inputs()) {
      fields.push_back({port.name});
      for (size_t axis = 1; axis < port.dims.size(); ++axis)
        fields.back().shape.push_back(*port.dims[axis]);
    }
    GraphEditor editor(schema_of(fields), options.freeze);
    Vars inputs;
    for (const OnnxPort& port : model.inputs()) {
      editor.begin_layer({.name = port.name, .type = "input"});
      const Var x = editor.dense_input(static_cast<int>(inputs.size()));
      inputs.push_back(port.type == ElementType::int64 ? ops::cast((x + 1) * 3.5, port.type) : x);
      editor.end_layer(inputs.back());
    }
    const Var logits = model.build(editor, {inputs, options.tables})[0];
    return std::make_shared<Graph>(
        editor.finish(logits, {choose_loss(built_in_losses(), "", Task::multiclass)}));
  }

  static Blob floats_for(const Graph& graph) {
    const Blob blob = HeapAllocator().allocate(graph.layout.size * sizeof(float));
    std::ranges::fill(blob.as<float>(), 0);
    return blob;
  }

  static Floats part(const Blob& all, const TensorSpec& tensor) {
    return all.as<float>().subspan(tensor.offset, tensor.size());
  }

  [[nodiscard]] Minibatch minibatch_of(int step, int64_t records) const {
    Minibatch minibatch{.records = records};
    for (const DenseField& field : graph_->schema.dense) {
      const RandomKey key =
          RandomKey().with(fmt::format("input {} {}", minibatch.dense.size(), step));
      minibatch.dense.push_back(
          {field.name, field.shape, random_floats(key, records * element_count(field.shape))});
    }
    minibatch.labels = random_floats(RandomKey().with(fmt::format("labels {}", step)), records);
    for (float& label : minibatch.labels) label = std::floor((label + 1) * 1.5F);
    return minibatch;
  }

  /// Where each float of the minibatch's rows lies in `tables_`.
  std::vector<float*> row_places(const Minibatch& minibatch) {
    const TableIds& ids = network_->collect_ids(minibatch);
    std::vector<float*> places;
    for (size_t table = 0, next = 0; table < tables_.size(); ++table) {
      const int64_t dim = graph_->layout.tables[table].dim;
      for (uint32_t i = 0; i < ids.counts[table]; ++i, ++next) {
        for (int64_t at = 0; at < dim; ++at)
          places.push_back(&tables_[table].at((ids.ids[next] * dim) + at));
      }
    }
    return places;
  }

  std::shared_ptr<const Graph> graph_;
  std::unique_ptr<Network> network_;
  Blob weights_;
  Blob gradients_;
  std::vector<std::vector<float>> tables_;
};

}  // namespace edl::test
