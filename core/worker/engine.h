#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/job/schedule.h"
#include "core/runtime/supervised_role.h"
#include "core/worker/gradient_part_sender.h"
#include "core/worker/item_ranker.h"
#include "core/worker/row_routes.h"

namespace edl {

/// The factories of a worker's datasets and network. Tests wrap them in spies.
struct EngineFactories {
  std::function<std::unique_ptr<Dataset>(const PreparedData&, const ReadOptions&)> open_data;
  std::function<std::unique_ptr<Network>(const NetworkOptions&)> make_network;

  static EngineFactories of(const Plan& plan);
};

struct Weights {
  Blob dense;
  Blob rows;  // The embedding rows of the minibatch's ids.
};

/// A minibatch's mean gradient, with its sparse part split by shard.
struct MinibatchGradient {
  int64_t records = 0;
  double weight = 0;  // The sum of the records' weights. If it is 0, there is no gradient.
  double loss = 0;
  double baseline_loss = 0;  // Roughly the loss of a model that outputs zeros.
  Blob dense;
  std::vector<Blob> rows;  // By shard: the gradients of the embedding rows.
};

/// Reads a minibatch and runs the model on it, outside the worker's event handlers. One call runs
/// at a time, and the handlers must not touch the engine meanwhile.
class Engine {
 public:
  Engine(const RuntimeContext& runtime, int shards, const EngineFactories& factories);

  /// Where a minibatch is read from.
  enum class Source : uint8_t {
    training,
    scoring,      // The data to evaluate or predict on.
    new_segment,  // The files given to `open_segment`, to evaluate before training on them.
    items,        // The candidate items that a retrieval model ranks.
  };

  /// Makes `segment`, a group of data files, the data of `training` and of `new_segment`.
  void open_segment(const Segment& segment);

  /// `next` is the minibatch that will probably follow.
  void load(Source source, MinibatchNumber number, MinibatchNumber next);

  /// Whether the loaded minibatch has ids whose embedding rows must be fetched from the parameter
  /// servers. `routes` says which ids belong to which shard.
  [[nodiscard]] bool needs_rows() const;
  [[nodiscard]] const RowRoutes& routes() const { return routes_; }

  /// Throws a JobFailure when the loss or the gradient is not finite. `early`, unless null, sends
  /// the finished parts of the gradient while the backward pass still runs. `version`, the number
  /// of steps that `weights` were trained for, is only for the failure's message.
  [[nodiscard]] MinibatchGradient train(const Weights& weights, int64_t version,
                                        GradientPartSender* early);
  /// Evaluates or predicts on the loaded minibatch. A retrieval model ranks a slice of the items in
  /// each call, and returns nothing before the last slice, so call again until there is a result.
  [[nodiscard]] std::optional<wire::MinibatchScores> score(const Weights& weights);

  /// The number of minibatches in `Source::items`. A retrieval model's evaluation must score them
  /// all before any other minibatch.
  [[nodiscard]] int64_t item_minibatches() const {
    return ranker_ ? ranker_->item_minibatches() : 0;
  }

  void set_threads(int threads);

  /// The layers' times since the last call, when the job is profiled.
  std::vector<LayerTime> take_layer_times() { return network_->take_layer_times(); }

 private:
  void open_training_data(const PreparedData& data, const ReadOptions& read);
  void read_minibatch(MinibatchNumber next);
  void weigh_classes();
  /// Multiplies the loss and the gradient by the mean class weight of the minibatch's records. The
  /// network takes a weighted mean, which would cancel the class weights if all were the same.
  void restore_class_weight_scale(MinibatchGradient& gradient, const Blob& rows);
  /// The spans of the gradient, except those that carry running statistics such as batch norm's.
  std::vector<std::span<float>>& trained_parts(const MinibatchGradient& gradient, const Blob& rows);

  const Plan& plan_;
  Allocator& allocator_;
  EngineFactories factories_;
  std::unique_ptr<Dataset> training_data_;
  std::unique_ptr<Dataset> scoring_data_;
  std::unique_ptr<Dataset> segment_scoring_data_;
  std::unique_ptr<Network> network_;
  std::function<void(Minibatch&)> transform_;  // The job's `data.transform`, if any.
  std::optional<ItemList> training_items_;     // This and `ranker_` are for retrieval models only.
  std::optional<ItemRanker> ranker_;

  Source source_ = Source::training;
  MinibatchNumber number_;
  Minibatch minibatch_;
  // The labels and record weights as read, for the metrics. In `minibatch_`, which the loss uses,
  // outlying labels are replaced, and the weights are multiplied by the class weights.
  std::vector<float> true_labels_;
  std::vector<float> record_weights_;
  int64_t training_minibatches_ = 0;  // How many minibatches the training data has.
  int64_t scoring_minibatches_ = 0;
  RowRoutes routes_;
  std::vector<std::span<float>> trained_parts_;
};

}  // namespace edl
