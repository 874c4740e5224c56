// The model of a job whose `model.def` is an ONNX file.
#pragma once

#include <string>
#include <vector>

#include "core/graph/task_outputs.h"
#include "core/model/model.h"
#include "core/onnx_import/onnx_model.h"
#include "core/zoo/model_template.h"

namespace edl {

bool names_onnx_file(const std::string& def);

/// Whether a job's `model.def` and a checkpoint's may name the same model. ONNX files are compared
/// by file name alone, since they may have moved.
bool names_same_model(const std::string& def, const std::string& recorded);

/// An ONNX model, adapted for training. Its methods throw a UserError for a user's mistake.
class ImportedModel {
 public:
  /// Reads the ONNX file if `source` is empty. Else `source` is the graph that a checkpoint stored.
  ImportedModel(const ModelOptions& options, const std::string& source);

  /// The weights have values only if the model was read from the ONNX file, not from a `source`.
  [[nodiscard]] const OnnxModel& onnx() const { return onnx_; }

  /// Describes the model by its name, the params that a job may set, and the `source` for
  /// checkpoints: text with the graph and a digest of the weights. The result has no function that
  /// builds the model: use `build` below.
  [[nodiscard]] ModelTemplate as_template() const;

  /// What the model requires of the data: its named inputs, image shape and number of classes.
  [[nodiscard]] ModelNeeds needs(const Settings& params) const;

  /// Adds the model to the editor's graph, fed by the schema's features, and returns its logits.
  Var build(GraphEditor& editor, const Settings& params) const;

  /// A schema that fits the inputs and the classes of `needs`, to build the model without data.
  [[nodiscard]] Schema example_schema(const ModelNeeds& needs) const;

 private:
  /// The ONNX output to train: the only one, or the one that the param `output` names.
  [[nodiscard]] size_t output_index(const Settings& params) const;
  /// For each task of a multi-task job, the index of the ONNX output that the task names, or that
  /// has the task's name. Empty if the tasks share one output.
  [[nodiscard]] std::vector<size_t> task_output_indexes(
      const std::vector<TaskTargets>& tasks) const;
  Vars build_outputs(GraphEditor& editor) const;

  ModelOptions options_;
  OnnxModel onnx_;
  std::string source_;
};

}  // namespace edl
