// core/onnx_import: reads an ONNX file, and rebuilds its graph from edl's own tensor operations. It
// may use core/graph, and knows nothing of jobs or columns. Code outside the folder starts here.
//
// Whatever is wrong with a file is thrown as a UserError with the code `invalid_model`.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/base/shape.h"
#include "core/ops/program.h"

namespace edl {

class GraphEditor;

namespace onnx_import {
struct File;
}

/// An input or an output of the model.
struct OnnxPort {
  std::string name;
  ElementType type = ElementType::float32;  // Every integer is an int64, and every float a float32.
  /// `dims[0]` is the batch size. A dynamic size has no value. An output's `dims` may be empty.
  std::vector<std::optional<int64_t>> dims;
};

/// A tensor of the model's state: a parameter, or a running statistic of BatchNorm. Buffers such as
/// masks are constants of the graph, and are not OnnxWeights.
struct OnnxWeight {
  std::string name;  // The key in PyTorch's `state_dict`, unless the exporter made up another name.
  Shape shape;
  bool is_embedding = false;  // Only looked up by row, so it may become an embedding table.
};

/// An entry of PyTorch's `state_dict` that never changes.
struct OnnxBuffer {
  std::string name;
  std::string dtype;  // As safetensors spells it: F32, I64 or BOOL.
  Shape shape;
  std::string bytes;
};

struct OnnxBuildOptions {
  /// One per input of the model, of its type and rank. Dynamic sizes are taken from these.
  Vars inputs;
  /// The globs of the job key `model.tables`. An embedding weight that matches becomes a sparsely
  /// updated embedding table, which has the weight's name without `.weight` and takes ids below the
  /// weight's number of rows. A glob that matches no embedding is an error.
  std::vector<std::string> server_tables;
};

/// Immutable, and cheap to copy.
class OnnxModel {
 public:
  /// Reads a file and its external data, and checks the opset and all operators.
  static OnnxModel read(const std::string& path);
  /// Takes the result of `serialize`, or the bytes of a file without external data. `name` stands
  /// for the file in messages.
  static OnnxModel parse(std::string_view bytes, const std::string& name);

  /// Returns bytes from which `parse` builds the same graph. They lack the values of `weights()`.
  [[nodiscard]] std::string serialize() const;

  [[nodiscard]] const std::vector<OnnxPort>& inputs() const;
  [[nodiscard]] const std::vector<OnnxPort>& outputs() const;
  [[nodiscard]] const std::vector<OnnxWeight>& weights() const;
  /// A weight's values, in row-major order. Returns nothing if no weight has that name, or if the
  /// model was parsed from the result of `serialize`.
  [[nodiscard]] std::optional<std::vector<float>> values(const std::string& weight) const;

  /// The file's `state_dict` entries other than `weights()` and `num_batches_tracked`.
  [[nodiscard]] std::vector<OnnxBuffer> buffers() const;
  /// Entries of the `state_dict` that the exporter names but leaves out, as unused or shared.
  [[nodiscard]] std::vector<std::string> omitted_state_dict_names() const;

  /// Adds the model to the editor's graph, with a layer for each of PyTorch's modules, and returns
  /// a value per output. The editor must not be in the middle of adding another layer.
  Vars build(GraphEditor& editor, const OnnxBuildOptions& options) const;

  /// Reports, as errors, signs that the export to ONNX changed what would be trained, such as a
  /// BatchNorm that was folded away. Ignores weights that match `freeze`, the globs of the job key
  /// `model.freeze`. Call it before training, on a model from `read`. Predictions are unaffected.
  [[nodiscard]] Problems training_problems(const std::vector<std::string>& freeze) const;

 private:
  std::shared_ptr<const onnx_import::File> file_;
};

/// The names of the operators that can be imported, sorted.
std::vector<std::string> onnx_operators();

}  // namespace edl
