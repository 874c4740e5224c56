// What a plug-in can add around a model: metrics, transforms of minibatches, consumers of
// predictions, and training callbacks.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace edl {

/// Metrics by name. A metric that is undefined has no value.
using MetricValues = std::vector<std::pair<std::string, std::optional<double>>>;

/// One minibatch's outputs and labels.
struct Scored {
  int64_t records = 0;
  int64_t width = 0;
  /// [records, width]: probabilities (binary: of the positive class), or a regression's values in
  /// the label's own units.
  std::span<const float> outputs;
  std::span<const float> labels;   // A class's index, or a number in the label's own units.
  std::span<const float> weights;  // Empty when every weight is 1.
};

/// A metric made of sums, which workers compute and the master adds.
struct SummedMetric {
  int64_t sum_count = 0;  // The length of `sums`.
  bool higher_is_better = true;
  std::function<void(const Scored&, std::span<double> sums)> add;
  std::function<std::optional<double>(std::span<const double> sums)> finish;
};

/// A minibatch on its way to the model, whose values a transform may change in place.
class MinibatchEditor {
 public:
  virtual ~MinibatchEditor() = default;

  [[nodiscard]] virtual int64_t records() const = 0;
  /// The values of the model input named `input`, which is `numeric` or `image`: [records, ...].
  [[nodiscard]] virtual std::span<float> values(std::string_view input) = 0;
  /// A column's ids, record after record.
  [[nodiscard]] virtual std::span<uint64_t> ids(std::string_view column) = 0;
  /// Class indexes or standardised numbers. Empty when predicting. Calling this is an error if the
  /// model has several tasks.
  [[nodiscard]] virtual std::span<float> labels() = 0;
};

/// Consumes predictions. It runs on the master, and sees each record's outputs once, in input
/// order.
class PredictionSink {
 public:
  virtual ~PredictionSink() = default;

  /// `position` counts the input's records from 0. `key` is the values of the record's identifying
  /// columns (the job's `data.key`), joined by tabs. `outputs` is empty for a record that was
  /// skipped as invalid. With several tasks, their outputs lie side by side.
  virtual void take(int64_t position, const std::string& key, std::span<const float> outputs) = 0;
  virtual void finish() = 0;
};

/// What a training callback is told after an epoch or an evaluation.
struct TrainingMoment {
  enum class Kind : uint8_t { epoch, evaluation };

  Kind kind = Kind::epoch;
  int64_t epoch = 0;    // Counts from 1.
  int64_t version = 0;  // The model version, which counts the training steps applied.
  MetricValues metrics;
  std::string run_folder;
};

}  // namespace edl
