// An ONNX file, as `model.def` reads it: checked, serialised, built, differentiated and planned.
#include "core/base/file_system.h"
#include "core/graph/gradients.h"
#include "core/graph/graph_editor.h"
#include "core/graph/memory_plan.h"
#include "core/graph/passes.h"
#include "core/onnx_import/onnx_model.h"
#include "tests/fuzz/fuzz_target.h"

namespace edl::fuzz {
namespace {

void plan_gradients(GraphEditor& editor, Var output) {
  Program& program = editor.program();
  choose_mode(program, true);
  fuse(program, {output.id});
  std::vector<Root> roots{{output.id}};
  Vars weights;
  for (const Feed& feed : editor.graph().feeds) weights.push_back(program.var(feed.value));
  if (output.type() == ElementType::float32) {
    for (const Var gradient :
         add_gradients(output, program.input({.dims = output.dims()}), weights)) {
      if (gradient) roots.push_back({gradient.id});
    }
  }
  plan_memory(program, roots, 4);
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> files;
  for (const std::string name :
       {"assorted_older", "clicks_older", "mobilenet_older", "recurrent_older", "resnet_default",
        "shared_default", "shared_older_default"}) {
    files.push_back(
        make_disk_file_system()->read_text("tests/reference/imported/" + name + ".onnx"));
    files.push_back(OnnxModel::parse(files.back(), name).serialize());
  }
  return files;
}

void run(std::string_view bytes) {
  const OnnxModel model = OnnxModel::parse(bytes, "input");
  const OnnxModel again = OnnxModel::parse(model.serialize(), "input");
  EDL_ASSERT(again.weights().size() == model.weights().size());
  GraphEditor editor{Schema()};
  editor.begin_layer({.name = "input"});
  try {
    Vars inputs;
    for (const OnnxPort& port : model.inputs()) {
      Dims dims;
      for (const std::optional<int64_t>& size : port.dims)
        dims.push_back(dims.empty() ? batch_size : size.value_or(5));
      inputs.push_back(editor.program().input({port.type, dims}));
    }
    plan_gradients(editor, again.build(editor, {inputs})[0]);
  } catch (const OperandError& error) {
    // Inputs and gradients may be too large, which those who ask for them report.
    throw UserError(Diagnostic{.message = error.what()});
  }
}

}  // namespace edl::fuzz
