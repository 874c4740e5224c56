// Joins an imported ONNX model to a job: its inputs to the minibatch, and its output to the loss.
#pragma once

#include <optional>

#include "core/graph/graph_editor.h"
#include "core/graph/task_outputs.h"
#include "core/onnx_import/onnx_model.h"

namespace edl {

/// How many values the input or output has per record, or nothing if a size is dynamic.
std::optional<int64_t> record_width(const OnnxPort& port);

/// [height, width, channels] of an input that has an image's shape, with its channels first or
/// last. A dynamic size is 0.
std::optional<Shape> image_shape_of(const OnnxPort& input);

/// Adds a layer that fills `input` from the data columns assigned to it, or from the record's
/// image. Throws a UserError.
Var feed_input(GraphEditor& editor, const OnnxPort& input);

/// The logits [records, the width of `targets`]: the output before any softmax or sigmoid that ends
/// the model. Throws a UserError if the output does not fit the targets.
Var logits_of_output(Var output, const std::string& name, TaskTargets targets);

}  // namespace edl
