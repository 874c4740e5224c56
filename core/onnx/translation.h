// Writes a model's graph as ONNX nodes, by asking each primitive operation for its ONNX form.
#pragma once

#include <string>

#include "core/checkpoint/stored_model.h"
#include "core/graph/graph.h"
#include "core/onnx/columns.h"

namespace edl {

/// Throws the UserError for a model that ONNX cannot hold.
[[noreturn]] void refuse_onnx(const std::string& problem, const std::string& remedy);

/// Returns the ONNX name of the logits. Throws a UserError if an operation has no ONNX form, or if
/// the weights in `stored` do not fit the graph. `inputs` names the ONNX tensors that feed it.
std::string write_graph(OnnxWriter& onnx, const Graph& graph, StoredModel& stored,
                        const OnnxInputs& inputs);

}  // namespace edl
