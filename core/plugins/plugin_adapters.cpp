#include "core/plugins/plugin_adapters.h"

#include <stdexcept>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/tensor/elementwise.h"

namespace edl {
namespace {

/// Runs a plug-in's layer. The plug-in API promises that every gradient exists and starts at zero.
class PluginOperation final : public Operation {
 public:
  PluginOperation(std::unique_ptr<Layer> layer, PluginGuard guard)
      : Operation({.backward_reads_output = true}),
        layer_(std::move(layer)),
        guard_(std::move(guard)) {}

  void forward(const LayerWork& work) const override {
    guard_([&] { layer_->forward(work); });
  }

  void backward(const LayerWork& work) const override {
    Pass& pass = *work.spare_pass;
    pass = static_cast<const Pass&>(work);
    provide(pass.inputs, pass.input_gradients, *work.scratch);
    provide(pass.weights, pass.weight_gradients, *work.scratch);
    guard_([&] { layer_->backward(pass); });
  }

 private:
  static void provide(const std::vector<ConstFloats>& values, std::vector<Floats>& gradients,
                      Scratch& scratch) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (gradients[i].empty()) gradients[i] = scratch.take(std::ssize(values[i]));
      fill_zeros(gradients[i]);
    }
  }

  std::unique_ptr<Layer> layer_;
  PluginGuard guard_;
};

class EditedMinibatch final : public MinibatchEditor {
 public:
  explicit EditedMinibatch(Minibatch& minibatch) : minibatch_(minibatch) {}

  [[nodiscard]] int64_t records() const override { return minibatch_.records; }
  std::span<float> values(std::string_view input) override {
    return named(minibatch_.dense, input).values;
  }
  std::span<uint64_t> ids(std::string_view column) override {
    return named(minibatch_.ids, column).values;
  }
  std::span<float> labels() override { return minibatch_.labels; }

 private:
  template <typename Input>
  static Input& named(std::vector<Input>& inputs, std::string_view name) {
    for (Input& input : inputs) {
      if (input.name == name) return input;
    }
    std::vector<std::string> names;
    names.reserve(inputs.size());
    for (const Input& input : inputs) names.push_back(input.name);
    throw std::invalid_argument(fmt::format("the data has no such input as {}; {}",
                                            backticked(name), suggestion(name, names)));
  }

  Minibatch& minibatch_;
};

class GuardedSink final : public PredictionSink {
 public:
  GuardedSink(std::unique_ptr<PredictionSink> sink, PluginGuard guard)
      : sink_(std::move(sink)), guard_(std::move(guard)) {}

  void take(int64_t position, const std::string& key, std::span<const float> outputs) override {
    guard_([&] { sink_->take(position, key, outputs); });
  }
  void finish() override {
    guard_([&] { sink_->finish(); });
  }

 private:
  std::unique_ptr<PredictionSink> sink_;
  PluginGuard guard_;
};

}  // namespace

LayerKind adapt_layer(const LayerType& layer, const PluginGuard& guard) {
  if (layer.inputs < 1) guard.fail("a layer takes at least one input");
  const auto make = [guard, inner = guard.wrap(layer.make)](NodeSetup& setup) -> OperationPtr {
    std::unique_ptr<Layer> made = inner(setup);
    if (!made) guard.fail("`make` returned null");
    return std::make_shared<PluginOperation>(std::move(made), guard);
  };
  return {.name = layer.name,
          .settings = layer.settings,
          .make = make,
          .least_inputs = layer.inputs,
          .most_inputs = layer.inputs,
          .from_plugin = true};
}

std::function<void(Minibatch&)> adapt_transform(std::function<void(MinibatchEditor&)> transform,
                                                const PluginGuard& guard) {
  return [inner = guard.wrap(std::move(transform))](Minibatch& minibatch) {
    EditedMinibatch editor(minibatch);
    inner(editor);
  };
}

std::unique_ptr<PredictionSink> adapt_processor(std::unique_ptr<PredictionSink> sink,
                                                const PluginGuard& guard) {
  if (!sink) guard.fail("its factory returned null");
  return std::make_unique<GuardedSink>(std::move(sink), guard);
}

}  // namespace edl
