// usage: onnx_run MODEL FOLDER RECORDS [train]
//        onnx_run            (lists the operators)
//
// Imports a model and runs it once on FOLDER/input0, ..., writing FOLDER/output0, ... With RECORDS
// above 0, the inputs' first axis is the free batch size. With `train` it runs in training mode,
// reads the first output's gradient from FOLDER/dy, and writes FOLDER/weight.NAME for each weight:
// its gradient, or the next value of a running statistic.
//
// A tensor's file holds its rank and its sizes as 64-bit integers, and then its elements.
#include <cstring>

#include <fmt/core.h>

#include "core/base/file_system.h"
#include "core/graph/executable.h"
#include "core/graph/gradients.h"
#include "core/graph/graph_editor.h"
#include "core/graph/passes.h"
#include "core/onnx_import/onnx_model.h"
#include "core/ops/ops.h"
#include "core/tensor/parallel.h"

namespace edl {
namespace {

class SingleRun {
 public:
  SingleRun(const std::string& model, std::string folder, int64_t records)
      : model_(OnnxModel::read(model)), folder_(std::move(folder)), records_(records) {}

  void run(bool training) {
    editor_.begin_layer({.name = "input"});
    Vars inputs;
    for (const OnnxPort& port : model_.inputs()) {
      inputs.push_back(read_input(fmt::format("input{}", inputs.size()), port.type, {}));
    }
    // Jobs build from the serialised model too.
    const Vars outputs = OnnxModel::parse(model_.serialize(), "model").build(editor_, {inputs});
    for (const Var output : outputs) want(fmt::format("output{}", names_.size()), output);
    choose_mode(editor_.program(), training);
    std::vector<int> kept;
    kept.reserve(roots_.size() + editor_.graph().statistics.size());
    for (const Root& root : roots_) kept.push_back(root.value);
    for (const Statistic& statistic : editor_.graph().statistics) kept.push_back(statistic.value);
    if (training) want_statistics(kept);
    fuse(editor_.program(), kept);
    if (training) want_gradients(outputs[0]);
    execute(training);
  }

  [[nodiscard]] const OnnxModel& model() const { return model_; }

 private:
  Var read_input(const std::string& name, ElementType type, const std::optional<Dims>& known) {
    const std::string text = files_->read_text(folder_ + '/' + name);
    const Blob blob = HeapAllocator().copy_of(std::span(text));
    const std::span<int64_t> header = blob.as<int64_t>().subspan(1, blob.as<int64_t>()[0]);
    Dims dims(header.begin(), header.end());
    if (records_ > 0) dims[0] = batch_size;
    const Var input = editor_.program().input({type, known.value_or(dims)});
    memory_[input.id] = HeapAllocator().copy_of(std::span(text).subspan(8 + header.size_bytes()));
    return input;
  }

  void want(const std::string& name, Var value) {
    names_.push_back(name);
    roots_.push_back({value.id});
  }

  void want_statistics(std::vector<int>& kept) {
    const Graph& graph = editor_.graph();
    for (const Statistic& statistic : graph.statistics) {
      const TensorSpec& tensor = graph.layout.tensors[statistic.tensor];
      const Var old = ops::floats(editor_.program(), tensor.shape, *model_.values(tensor.name));
      const Var next = old + ((editor_.program().var(statistic.value) - old) * *tensor.momentum);
      want("weight." + tensor.name, next);
      kept.push_back(next.id);
    }
  }

  void want_gradients(Var y) {
    const Graph& graph = editor_.graph();
    Vars weights;
    for (const Feed& feed : graph.feeds) weights.push_back(editor_.program().var(feed.value));
    const Vars gradients = add_gradients(y, read_input("dy", y.type(), y.dims()), weights);
    for (size_t i = 0; i < gradients.size(); ++i) {
      const TensorSpec& tensor = graph.layout.tensors[graph.feeds[i].index];
      if (!gradients[i] || tensor.momentum) continue;
      ops::Axes stored(tensor.memory_order.size());
      for (int axis = 0; axis < std::ssize(stored); ++axis)
        stored[tensor.memory_order[axis]] = axis;
      want("weight." + tensor.name,
           stored.empty() ? gradients[i] : ops::transpose(gradients[i], stored));
    }
  }

  void execute(bool training) {
    const Graph& graph = editor_.graph();
    for (const Feed& feed : graph.feeds) {
      const TensorSpec& tensor = graph.layout.tensors[feed.index];
      memory_[feed.value] = allocate_floats(tensor.size());
      from_stored_layout(tensor, *model_.values(tensor.name),
                         memory_[feed.value].as<float>().first(tensor.size()));
    }
    const int64_t records = std::max<int64_t>(records_, 1);
    Executable executable(plan_memory(graph.program, roots_, records));
    const Blob arena = HeapAllocator().allocate(executable.plan().arena_bytes + 1);
    executable.bind_arena(arena.data());
    for (const auto& [id, blob] : memory_)
      executable.bind_input(*graph.program.value(id).input, blob.data());
    Scratch scratch;
    const ComputeScope scope(1);
    executable.run(
        {.records = records, .max_records = records, .training = training, .scratch = &scratch});
    for (size_t root = 0; root < roots_.size(); ++root) {
      const Tensor result = executable.result(root);
      Shape header(result.shape.begin(), result.shape.begin() + result.rank);
      header.insert(header.begin(), result.rank);
      const std::unique_ptr<OutputFile> file = files_->create(folder_ + '/' + names_[root]);
      file->write(std::as_bytes(std::span(header)));
      file->write({result.data, static_cast<size_t>(result.count() * element_bytes(result.type))});
    }
  }

  OnnxModel model_;
  std::string folder_;
  int64_t records_;
  std::unique_ptr<FileSystem> files_ = make_disk_file_system();
  GraphEditor editor_{Schema()};
  std::map<int, Blob> memory_;  // Of the program's inputs, by their ids.
  std::vector<std::string> names_;
  std::vector<Root> roots_;
};

}  // namespace
}  // namespace edl

int main(int count, char** words) {
  const std::vector<std::string> arguments(words + 1, words + count);
  try {
    if (arguments.empty()) {
      for (const std::string& name : edl::onnx_operators()) fmt::print("{}\n", name);
      return 0;
    }
    edl::SingleRun run(arguments.at(0), arguments.at(1), std::stoll(arguments.at(2)));
    const bool training = arguments.size() > 3;
    if (training) {
      const edl::Problems problems = run.model().training_problems({});
      for (const edl::Diagnostic& warning : problems.warnings) fmt::print("{}\n", warning.message);
      problems.throw_if_errors();
    }
    run.run(training);
    return 0;
  } catch (const edl::UserError& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
