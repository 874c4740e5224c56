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

/// Adds a layer that fills `input` from the record's image, or from the data columns that the
/// job's features assign to it. Throws a UserError if they do not fit its shape.
Var feed_input(GraphEditor& editor, const OnnxPort& input);

/// The output before any softmax or sigmoid that ends the model, as one row of logits per record.
/// Throws a UserError if the output does not fit `targets`, the labels to predict.
Var logits_of_output(Var output, const std::string& name, TaskTargets targets);

}  // namespace edl
