// An example plug-in that adds one part of every kind, for a binary label.
#include <algorithm>
#include <cmath>
#include <fstream>

#include <edl/plugin.h>

namespace {

float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

/// y = x σ(βx), with a learnt β for each position along the last axis.
class Swish final : public edl::Layer {
 public:
  void forward(const edl::Pass& pass) const override {
    const std::span<const float> x = pass.inputs[0];
    const std::span<const float> beta = pass.weights[0];
    for (size_t i = 0; i < x.size(); ++i) {
      pass.output[i] = x[i] * sigmoid(beta[i % beta.size()] * x[i]);
    }
  }

  void backward(const edl::Pass& pass) const override {
    const std::span<const float> x = pass.inputs[0];
    const std::span<const float> beta = pass.weights[0];
    for (size_t i = 0; i < x.size(); ++i) {
      const size_t unit = i % beta.size();
      const float gate = sigmoid(beta[unit] * x[i]);
      const float bend = x[i] * gate * (1 - gate);
      pass.input_gradients[0][i] += pass.output_gradient[i] * (gate + (beta[unit] * bend));
      pass.weight_gradients[0][unit] += pass.output_gradient[i] * x[i] * bend;
    }
  }
};

std::unique_ptr<edl::Layer> make_swish(edl::LayerSetup& setup) {
  const auto beta = static_cast<float>(setup.settings().real("beta"));
  setup.add_weight("beta", {setup.inputs()[0].back()}, {.scale = beta});
  return std::make_unique<Swish>();
}

edl::Value build_swish_net(edl::Builder& model, const edl::Settings& params) {
  if (model.outputs() != 1) model.fail("is for a binary label", "use `mlp` for more classes");
  const edl::Value numbers = model.numeric();
  const edl::Value ids = model.add({.type = "embedding", .settings = {{"dim", 4}}});
  const edl::Value hidden = dense(concatenate(numbers, flatten(ids)), params.integer("width"));
  return dense(hidden.then("swish"), 1);
}

/// Cross-entropy against labels that are moved a little towards one half.
float smoothed_loss(std::span<const float> logits, float label, std::span<float> gradient) {
  const float target = 0.05F + (0.9F * label);
  const float logit = logits[0];
  gradient[0] = sigmoid(logit) - target;
  return std::max(logit, 0.0F) - (logit * target) + std::log1p(std::exp(-std::abs(logit)));
}

/// The mean squared error of the probabilities.
edl::SummedMetric brier_score() {
  const auto add = [](const edl::Scored& scored, std::span<double> sums) {
    for (int64_t record = 0; record < scored.records; ++record) {
      const double weight = scored.weights.empty() ? 1 : scored.weights[record];
      sums[0] += weight * std::pow(scored.outputs[record] - scored.labels[record], 2);
      sums[1] += weight;
    }
  };
  const auto finish = [](std::span<const double> sums) -> std::optional<double> {
    if (sums[1] == 0) return std::nullopt;
    return sums[0] / sums[1];
  };
  return {.sum_count = 2, .higher_is_better = false, .add = add, .finish = finish};
}

void clip_outliers(edl::MinibatchEditor& minibatch) {
  for (float& value : minibatch.values("numeric")) value = std::clamp(value, -1.5F, 1.5F);
}

/// Writes `positives.txt` in the working folder.
class PositiveCounter final : public edl::PredictionSink {
 public:
  void take(int64_t /*position*/, const std::string& /*key*/,
            std::span<const float> outputs) override {
    ++records_;
    if (!outputs.empty() && outputs[0] > 0.5F) ++positives_;
  }

  void finish() override {
    std::ofstream file("positives.txt");
    file << positives_ << " of " << records_ << '\n' << std::flush;
    if (!file) throw std::runtime_error("cannot write positives.txt");
  }

 private:
  int64_t records_ = 0;
  int64_t positives_ = 0;
};

/// Appends each event to `diary.txt` in the run's folder, and ends training after two epochs.
bool keep_diary(const edl::TrainingMoment& moment) {
  const bool is_epoch = moment.kind == edl::TrainingMoment::Kind::epoch;
  std::ofstream(moment.run_folder + "/diary.txt", std::ios::app)
      << (is_epoch ? "epoch " : "evaluation in epoch ") << moment.epoch << '\n';
  return !is_epoch || moment.epoch < 2;
}

}  // namespace

EDL_PLUGIN(registry) {
  registry.add_layer(
      {.name = "swish", .settings = {{"beta", 1.0, "The first value of β."}}, .make = make_swish});
  registry.add_model({.name = "swish_net",
                      .description = "One hidden layer with a learnt activation.",
                      .params = {{"width", 16, "The width of the hidden layer.", 1}},
                      .build = build_swish_net,
                      .optimizer = {{"name", "adam"}, {"learning_rate", 0.003}},
                      .loss = "smoothed",
                      .metrics = {"auc", "brier"}});
  registry.add_loss("smoothed", smoothed_loss);
  registry.add_metric("brier", brier_score());
  registry.add_transform("clip_outliers", clip_outliers);
  registry.add_processor("count_positives", [] { return std::make_unique<PositiveCounter>(); });
  registry.add_callback(keep_diary);
}
