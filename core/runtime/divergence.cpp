// Detects diverged training, and finds the likely cause. A step's relative loss is its loss divided
// by roughly that of a model that outputs zeros. A model's version counts its steps.
#include "core/runtime/divergence.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include <fmt/core.h>

#include "core/base/maths.h"
#include "core/base/text.h"
#include "core/features/stored_labels.h"
#include "core/job/schedule.h"
#include "core/runtime/failure.h"

namespace edl {
namespace {

/// A relative loss is high if it exceeds both 1 and the lowest so far by this factor. In a
/// regression, that means errors five times those of predicting a constant.
constexpr double high_loss_factor = 25;
/// Training has diverged after this many steps of high loss. A learning rate that is high but
/// workable overshoots for only some tens of steps, and recovers.
constexpr int64_t diverged_steps = 100;
/// Training that ends on this many steps of high loss has failed.
constexpr int64_t bad_last_steps = 3;
/// No brief spike raises the loss by this factor, so one such step counts as `bad_last_steps`.
constexpr double exploded_loss_factor = 1e6;
/// Freshly initialised weights do not start this badly on scaled inputs.
constexpr double hopeless_relative_loss = 1000;

/// Values count as unscaled above this root mean square. That of standardised values is about 1.
constexpr double unscaled_rms = 10;
/// A record's weight above this is blamed for the divergence.
constexpr double overflowing_weight = 1e20;
/// A record's weight is also blamed if it exceeds the weights' geometric mean by this factor.
constexpr double dominant_weight_factor = 1e4;
constexpr int64_t max_surveyed_values = 1 << 22;

class ValueMagnitudes {
 public:
  void add(std::span<const float> values) {
    for (const double value : values) {
      squares_ += value * value;
      if (std::isnan(value) || std::abs(value) > std::abs(largest_)) largest_ = value;
    }
    count_ += std::ssize(values);
  }

  [[nodiscard]] int64_t count() const { return count_; }
  [[nodiscard]] double largest() const { return largest_; }
  [[nodiscard]] bool are_unscaled() const {
    return std::isnan(squares_) ||
           squares_ > unscaled_rms * unscaled_rms * static_cast<double>(count_);
  }

 private:
  int64_t count_ = 0;
  double squares_ = 0;
  double largest_ = 0;
};

/// Collects the magnitudes of the model's inputs, by column.
class InputSurvey {
 public:
  explicit InputSurvey(const Plan& plan)
      : plan_(plan),
        features_(plan.features.spec()),
        inputs_(features_.inputs.size()),
        labels_(features_.labels.size()) {}

  void add(const Minibatch& minibatch) {
    // `minibatch.dense` starts with the image, if any, and ends with the numeric input, if any.
    int64_t offset = 0;  // Within one record's numeric input.
    size_t id_field = 0;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Feature& feature = features_.inputs[i];
      if (feature.type == Feature::Type::image || features_.image.from_numeric_columns) {
        if (i == 0 || !features_.image.from_numeric_columns)
          inputs_[i].add(minibatch.dense.front().values);
      } else if (feature.dense_width > 0) {
        const std::span<const float> values = minibatch.dense.back().values;
        const int64_t width = element_count(minibatch.dense.back().shape);
        for (int64_t row = 0; row < minibatch.records; ++row) {
          inputs_[i].add(values.subspan((row * width) + offset, feature.dense_width));
        }
        offset += feature.dense_width;
      } else {  // The feature gives embedding ids, each with a weight.
        for (int64_t k = 0; k < feature.id_field_count; ++k) {
          inputs_[i].add(minibatch.ids[id_field++].weights);
        }
      }
    }
    add_labels(minibatch);
    for (const float weight : minibatch.weights) {
      if (weight <= 0) continue;
      weights_.add({&weight, 1});
      weight_log_sum_ += maths::log(weight);
    }
    value_count_ += minibatch.records * (1 + offset + static_cast<int64_t>(id_field));
    if (!features_.image.shape.empty()) value_count_ += std::ssize(minibatch.dense.front().values);
  }

  [[nodiscard]] int64_t value_count() const { return value_count_; }

  [[nodiscard]] std::string hint() const {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!inputs_[i].are_unscaled()) continue;
      return fmt::format("the column {} gives the model values such as {:.3g}: {}",
                         backticked(features_.inputs[i].title), inputs_[i].largest(),
                         remedy(features_.inputs[i]));
    }
    for (size_t i = 0; i < labels_.size(); ++i) {
      if (features_.labels[i].task != Task::regression || !labels_[i].are_unscaled()) continue;
      return fmt::format(
          "the label {} lies up to {:.3g} deviations from the mean that was fitted: {}",
          backticked(features_.labels[i].title), std::abs(labels_[i].largest()), remedy({}));
    }
    const double heaviest = weights_.largest();
    if (heaviest > 0) {
      const double geometric_mean =
          maths::exp(weight_log_sum_ / static_cast<double>(weights_.count()));
      if (heaviest > std::min(overflowing_weight, dominant_weight_factor * geometric_mean)) {
        return fmt::format(
            "the column {} gives records weights of up to {:.3g}: bring them nearer to 1",
            backticked(features_.weight_column), heaviest);
      }
    }
    return "lower `optimizer.learning_rate`, or set `optimizer.clip_norm`";
  }

 private:
  void add_labels(const Minibatch& minibatch) {
    // Targets are named in a multi-task model, where NaN marks a missing label.
    const bool may_be_missing = plan_.features.schema().has_named_targets();
    for (size_t i = 0, target = 0; i < labels_.size();
         target += target_count(features_.labels[i++])) {
      for (const float& label : minibatch.labels_of(target)) {
        if (!may_be_missing || !std::isnan(label)) labels_[i].add({&label, 1});
      }
    }
  }

  [[nodiscard]] std::string_view remedy(const Feature& feature) const {
    if (!plan_.job.data.transform.empty()) return "check `data.transform`, and the data";
    if (!plan_.job.model.init_from.empty()) {
      return "give it in the units that `model.init_from` was trained on";
    }
    if (feature.type == Feature::Type::image || features_.image.from_numeric_columns) {
      return "scale the pixels with `data.image.mean` and `data.image.std`";
    }
    const bool is_raw = feature.column.kind == Column::Kind::number && feature.scale == 1;
    return is_raw ? R"(set its `transform` to "standardize" or "log")"
                  : "scale or correct it in the data";
  }

  const Plan& plan_;
  const Features::Spec& features_;
  std::vector<ValueMagnitudes> inputs_;
  std::vector<ValueMagnitudes> labels_;
  ValueMagnitudes weights_;  // The record weights above 0.
  double weight_log_sum_ = 0;
  int64_t value_count_ = 0;
};

}  // namespace

void DivergenceDetector::add_step(double relative_loss) {
  least_relative_loss = std::min(least_relative_loss.value_or(relative_loss), relative_loss);
  const double factor = relative_loss / std::max(1.0, *least_relative_loss);
  if (factor > high_loss_factor) {
    high_loss_steps += factor > exploded_loss_factor ? bad_last_steps : 1;
  } else {
    high_loss_steps /= 2;
  }
}

bool DivergenceDetector::has_diverged() const { return high_loss_steps >= diverged_steps; }

// Whether the model is useless if its training ends at `version`.
bool DivergenceDetector::ends_badly(const Plan& plan, int64_t version) const {
  // A job of three steps has only two that can be worse than an earlier one.
  if (high_loss_steps >= std::clamp<int64_t>(version - 1, 2, bad_last_steps)) return true;
  return plan.job.model.init_from.empty() && least_relative_loss > hopeless_relative_loss;
}

void fail_diverged(const Plan& plan, const DivergenceDetector& detector, int64_t version) {
  const double least = std::max(1.0, detector.least_relative_loss.value_or(1));
  throw JobFailure(
      {.code = "diverged",
       .message = fmt::format(
           "training has diverged: at version {} the loss stays over {:.3g} times "
           "that of a model that has learnt nothing",
           with_commas(version), detector.high_loss_steps > 0 ? high_loss_factor : least),
       .hint = divergence_hint(plan, version)});
}

std::string divergence_hint(const Plan& plan, int64_t version, const Minibatch* failed) {
  InputSurvey survey(plan);
  if (failed != nullptr) survey.add(*failed);
  if (plan.job.data.follow) {  // The job trains on files as they arrive.
    return survey.hint() + "; the run's segments.jsonl names the file of each version";
  }
  // A segment is a set of data files trained on together. `plan.train` holds only the first one's
  // records, so the survey leaves out the steps of later segments.
  if (plan.segments.size() > 1) version = std::min(version, plan.segments[1].first_version);
  const Schedule schedule(plan.job.train, plan.train.records);
  const std::unique_ptr<Dataset> data =
      open_dataset(plan.train, plan.features, plan.job.data,
                   {.minibatch_size = plan.job.train.minibatch_size,
                    .seed = static_cast<uint64_t>(plan.job.seed)});
  Minibatch minibatch;
  // Surveys the latest steps first. A slot is a minibatch's index within its step.
  for (int64_t step = version - 1; step >= 0 && survey.value_count() < max_surveyed_values;
       --step) {
    for (int64_t slot = 0; slot < schedule.slots_in(step); ++slot) {
      const MinibatchNumber number = schedule.minibatch(step, slot);
      data->load(number.pass, number.index, minibatch);
      survey.add(minibatch);
    }
  }
  return survey.hint();
}

}  // namespace edl
