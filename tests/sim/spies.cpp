#include "tests/sim/spies.h"

namespace edl::sim {
namespace {

class SpiedDataset final : public Dataset {
 public:
  SpiedDataset(std::unique_ptr<Dataset> real, const Spies& spies)
      : real_(std::move(real)), spies_(spies) {}

  void load(int64_t pass, int64_t index, Minibatch& minibatch) override {
    real_->load(pass, index, minibatch);
    if (spies_.loaded) spies_.loaded(pass, index, minibatch);
  }

 private:
  std::unique_ptr<Dataset> real_;
  const Spies& spies_;
};

class SpiedNetwork final : public Network {
 public:
  SpiedNetwork(std::unique_ptr<Network> real, const Spies& spies)
      : real_(std::move(real)), spies_(spies) {}

  const TableIds& collect_ids(const Minibatch& minibatch) override {
    return real_->collect_ids(minibatch);
  }

  double train(const Minibatch& minibatch, RandomKey key, const WeightsView& weights,
               const GradientsView& gradients) override {
    double loss = real_->train(minibatch, key, weights, gradients);
    if (spies_.trained) spies_.trained(weights, gradients, loss);
    return loss;
  }

  Inference infer(const Minibatch& minibatch, const WeightsView& weights) override {
    return real_->infer(minibatch, weights);
  }

  void set_threads(int threads) override { real_->set_threads(threads); }
  std::vector<LayerTime> take_layer_times() override { return real_->take_layer_times(); }

 private:
  std::unique_ptr<Network> real_;
  const Spies& spies_;
};

}  // namespace

EngineFactories spied_factories(const Plan& plan, const Spies& spies) {
  const EngineFactories real = EngineFactories::of(plan);
  return {.open_data =
              [real, &spies](const PreparedData& data, const ReadOptions& read) {
                return std::make_unique<SpiedDataset>(real.open_data(data, read), spies);
              },
          .make_network =
              [real, &spies](const NetworkOptions& options) {
                return std::make_unique<SpiedNetwork>(real.make_network(options), spies);
              }};
}

}  // namespace edl::sim
