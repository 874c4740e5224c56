// core/onnx_import: reads an ONNX file, and adds its operators to a graph as primitives. It may use
// core/graph, and knows nothing of jobs or columns. Code outside the folder starts here.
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
  /// The first is the batch size. A dynamic size has no value. An output's list may be empty.
  std::vector<std::optional<int64_t>> dims;
};

/// A tensor of the model's state: a parameter, or a running statistic of BatchNorm. Buffers such as
/// masks are constants of the graph, and are not among these.
struct OnnxWeight {
  std::string name;  // As in PyTorch's `state_dict`, where the exporter kept it.
  Shape shape;
  bool is_embedding = false;  // Only its rows are read, so it may become a table.
};

/// An entry of the `state_dict` that never changes.
struct OnnxBuffer {
  std::string name;
  std::string dtype;  // As safetensors spells it: F32, I64 or BOOL.
  Shape shape;
  std::string bytes;
};

struct OnnxBuildOptions {
  /// One per input of the model, of its type and rank. Dynamic sizes are taken from these.
  Vars inputs;
  /// The globs of `model.tables`. An embedding that matches becomes a table of its name without
  /// `.weight`, with its number of rows as the `id_limit`. A glob that matches no embedding is an
  /// error.
  std::vector<std::string> tables;
};

/// Immutable, and cheap to copy.
class OnnxModel {
 public:
  /// Reads a file and its external data, and checks the opset and all operators.
  static OnnxModel read(const std::string& path);
  /// Takes the result of `serialize`, or the bytes of a file without external data. `name` stands
  /// for the file in messages.
  static OnnxModel parse(std::string_view bytes, const std::string& name);

  /// Binary, and self-contained but for the values of `weights()`. Builds the same graph.
  [[nodiscard]] std::string serialize() const;

  [[nodiscard]] const std::vector<OnnxPort>& inputs() const;
  [[nodiscard]] const std::vector<OnnxPort>& outputs() const;
  [[nodiscard]] const std::vector<OnnxWeight>& weights() const;
  /// Row-major in the weight's shape. Nothing for another name, or for a model that came from
  /// `serialize`.
  [[nodiscard]] std::optional<std::vector<float>> values(const std::string& weight) const;

  /// The rest of the `state_dict` that the file holds, without `num_batches_tracked`.
  [[nodiscard]] std::vector<OnnxBuffer> buffers() const;
  /// Entries of the `state_dict` that the exporter names but leaves out, as unused or shared.
  [[nodiscard]] std::vector<std::string> absent_state() const;

  /// Adds the model, with a layer for each of PyTorch's modules, and returns a value per output.
  /// The editor's latest layer must have ended.
  Vars build(GraphEditor& editor, const OnnxBuildOptions& options) const;

  /// Errors are signs that the export changed what would be trained, such as a BatchNorm that was
  /// folded away. They concern only weights that `freeze`, the globs of `model.freeze`, leaves to
  /// train. Check this before training, on a model from `read`. Predictions are right in any case.
  [[nodiscard]] Problems training_problems(const std::vector<std::string>& freeze) const;

 private:
  std::shared_ptr<const onnx_import::File> file_;
};

/// The names of the operators that can be imported, sorted.
std::vector<std::string> onnx_operators();

}  // namespace edl
