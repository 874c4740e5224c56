// Wraps a plug-in's layers and losses as primitives, the operations of a model's graph. A Var is a
// tensor in that graph. A primitive that `is_impure` is never constant-folded.
#include "core/plugins/plugin_primitives.h"

#include "core/ops/ops.h"
#include "core/ops/primitive.h"
#include "core/tensor/elementwise.h"

namespace edl {
namespace {

/// One instance of a plug-in's layer type. Its operands are its inputs, and then its weights.
struct LayerInstance {
  std::shared_ptr<const Layer> layer;
  PluginGuard guard;  // Runs the plug-in's code, and names the plug-in in its errors.
  size_t input_count = 0;
  uint64_t random_stream = 0;  // Tells this layer's random numbers from those of other layers.

  /// Fills in the Pass, the argument of the layer's `forward` and `backward`. Each thread reuses
  /// one, so that steps after the first allocate nothing.
  [[nodiscard]] Pass& pass_for(std::span<const Tensor> operands, const Tensor& output,
                               const RunContext& context) const {
    thread_local Pass pass;
    pass.records = context.records;
    pass.training = context.training;
    pass.seed = context.random_key.bits(random_stream);
    pass.output = output.floats();
    pass.output_gradient = {};
    pass.inputs.clear();
    pass.weights.clear();
    pass.input_gradients.clear();
    pass.weight_gradients.clear();
    for (size_t i = 0; i < operands.size(); ++i) {
      (i < input_count ? pass.inputs : pass.weights).emplace_back(operands[i].floats());
    }
    return pass;
  }
};

/// Inputs: the layer's operands, its output y, and y's gradient dy. The plug-in API promises that
/// every operand has a gradient buffer that starts at zero, and that dy may be overwritten.
class PluginGradient final : public Primitive {
 public:
  explicit PluginGradient(LayerInstance instance)
      : Primitive({.name = "plugin_gradient", .is_impure = true}), instance_(std::move(instance)) {}

  void run(const KernelCall& call) const override {
    const size_t count = call.outputs.size();
    Pass& pass = instance_.pass_for(call.inputs.first(count), call.inputs[count], call.context);
    pass.output_gradient = call.context.scratch->take(call.inputs.back().count());
    copy_floats(call.inputs.back().floats(), pass.output_gradient);
    for (size_t i = 0; i < count; ++i) {
      auto& gradients = i < instance_.input_count ? pass.input_gradients : pass.weight_gradients;
      // An output that has no memory of its own gets scratch memory.
      fill_zeros(gradients.emplace_back(call.output_or_scratch(i)));
    }
    instance_.guard([&] { instance_.layer->backward(pass); });
  }

 private:
  LayerInstance instance_;
};

class PluginLayer final : public Primitive {
 public:
  explicit PluginLayer(LayerInstance instance)
      : Primitive({.name = "plugin", .is_impure = true}), instance_(std::move(instance)) {}

  void run(const KernelCall& call) const override {
    const Pass& pass = instance_.pass_for(call.inputs, call.outputs[0], call.context);
    instance_.guard([&] { instance_.layer->forward(pass); });
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    std::vector<TensorType> results;
    for (const Var operand : call.inputs) results.push_back({.dims = operand.dims()});
    Vars inputs = call.inputs;
    inputs.insert(inputs.end(), {call.outputs[0], call.dy});
    return call.dy.program->add(std::make_shared<PluginGradient>(instance_), inputs, results);
  }

 private:
  LayerInstance instance_;
};

class PluginSetup final : public LayerSetup {
 public:
  explicit PluginSetup(const LayerScope& scope)
      : operands(scope.inputs()), output(scope.shape()), scope_(scope) {
    for (size_t i = 0; i < operands.size(); ++i) shapes_.push_back(scope.shape(i));
  }

  [[nodiscard]] const Settings& settings() const override { return scope_.settings(); }
  [[nodiscard]] const std::vector<Shape>& inputs() const override { return shapes_; }
  void set_output(Shape shape) override {
    scope_.check_size(shape, "output");
    output = std::move(shape);
  }
  void add_weight(const std::string& name, Shape shape, Initializer initializer) override {
    operands.push_back(scope_.weight(name, std::move(shape), initializer));
  }
  [[noreturn]] void fail(const std::string& problem, const std::string& hint) const override {
    scope_.fail(problem, hint);
  }

  Vars operands;
  Shape output;

 private:
  const LayerScope& scope_;
  std::vector<Shape> shapes_;
};

/// Takes the model's outputs and the labels. Gives each record's loss, and its gradient with
/// respect to the model's outputs.
class PluginLoss final : public Primitive {
 public:
  explicit PluginLoss(Loss loss) : Primitive({"plugin_loss"}), loss_(std::move(loss)) {}

  void run(const KernelCall& call) const override {
    const int64_t width = call.inputs[0].shape[1];
    const Floats losses = call.outputs[0].floats();
    const Floats gradients = call.output_or_scratch(1);
    for (int64_t row = 0; row < std::ssize(losses); ++row) {
      losses[row] = loss_(call.inputs[0].floats().subspan(row * width, width),
                          call.inputs[1].floats()[row], gradients.subspan(row * width, width));
    }
  }

  [[nodiscard]] Vars gradient(const GradientCall& call) const override {
    return {call.outputs[1] * ops::unsqueeze(call.dy, 1)};
  }

 private:
  Loss loss_;
};

}  // namespace

LayerKind adapt_layer(const LayerType& layer, const PluginGuard& guard) {
  if (layer.inputs < 1) guard.fail("a layer takes at least one input");
  const auto build = [guard, make = guard.wrap(layer.make)](const LayerScope& scope) {
    PluginSetup setup(scope);
    const LayerInstance instance{make(setup), guard, scope.inputs().size(), scope.random_stream()};
    if (!instance.layer) guard.fail("`make` returned null");
    return apply_primitive(std::make_shared<PluginLayer>(instance), setup.operands,
                           with_batch_axis(setup.output));
  };
  return {.name = layer.name,
          .settings = layer.settings,
          .build = build,
          .least_inputs = layer.inputs,
          .most_inputs = layer.inputs,
          .from_plugin = true};
}

LossKind adapt_loss(const std::string& name, Loss loss) {
  const auto primitive = std::make_shared<PluginLoss>(std::move(loss));
  return {.name = name, .build = [primitive](Var outputs, Var labels) {
            return outputs.program->add(primitive, {outputs, labels},
                                        {{.dims = labels.dims()}, {.dims = outputs.dims()}})[0];
          }};
}

}  // namespace edl
