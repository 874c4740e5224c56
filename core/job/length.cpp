// Chooses how long to train when the job file does not say. `table` is the job file as parsed, and
// `plan.scoring_data` is the validation data, if there is any.
#include "core/job/length.h"

#include <algorithm>

#include "core/dataset/synthetic.h"
#include "core/job/schedule.h"

namespace edl {
namespace {

constexpr int64_t least_records_of_large_data = 100'000;

/// A job trains for as many epochs as make `steps` steps, but for at most `epochs`.
struct LengthBudget {
  int64_t steps = 0;
  int64_t epochs = 0;
};

constexpr LengthBudget validated_budget{.steps = 3000, .epochs = 200};  // With validation data.
// Without validation data, only its budget stops a job before it overfits. A model with an
// embedding for each of many rare values overfits within a few passes.
constexpr LengthBudget unvalidated_budget{.steps = 1500, .epochs = 40};
constexpr LengthBudget rare_values_budget{.steps = 100, .epochs = 40};
constexpr LengthBudget unvalidated_retrieval_budget{.steps = 1000, .epochs = 10};
constexpr int64_t least_records_per_common_value = 20;

// Validation scores are noisy, so the early-stopping patience spans at least this many steps and at
// least this many epochs.
constexpr int64_t least_steps_of_patience = 100;
constexpr int64_t least_epochs_of_patience = 5;

/// Each new best validation score costs a checkpoint, which takes longer than a very short epoch.
constexpr int64_t least_steps_between_evaluations = 10;

LengthBudget budget_for(const Plan& plan) {
  if (plan.scoring_data) return validated_budget;
  if (plan.features.schema().is_retrieval()) return unvalidated_retrieval_budget;
  // Hashed `ids`, integer `indices` and feature crosses have no vocabulary, so are assumed rare.
  const auto has_rare_values = [&](const Feature& feature) {
    return feature.type == Feature::Type::ids || feature.type == Feature::Type::indices ||
           std::ssize(feature.vocabulary) * least_records_per_common_value > plan.train.records;
  };
  const Features::Spec& spec = plan.features.spec();
  return std::ranges::any_of(spec.inputs, has_rare_values) || !spec.crosses.empty()
             ? rare_values_budget
             : unvalidated_budget;
}

}  // namespace

bool states_training_length(const config::Node& table) {
  const config::Node* steps_per_epoch = config::find_dotted(table, "train.steps_per_epoch");
  return config::find_dotted(table, "train.epochs") != nullptr ||
         config::find_dotted(table, "train.max_steps") != nullptr ||
         (steps_per_epoch != nullptr && steps_per_epoch->integer > 0);
}

void choose_length(const config::Node& table, Plan& plan) {
  Job& job = plan.job;
  if (job.data.follow) return;  // Such a job keeps training on new files, and has no length.
  if (config::find_dotted(table, "train.epochs") == nullptr) raise_epochs_to_max_steps(plan);
  // Large data keeps the default number of epochs. A retrieval job is the exception, since its
  // large minibatches make few steps per epoch.
  const bool is_large =
      plan.train.records >= least_records_of_large_data && !plan.features.schema().is_retrieval();
  if (states_training_length(table) || is_large ||
      synthetic_record_count(job.data.train, "data.train")) {
    return;
  }
  const int64_t steps_per_epoch = Schedule(job.train, plan.train.records).steps_per_epoch();
  const LengthBudget budget = budget_for(plan);
  job.train.epochs = std::min(ceil_div(budget.steps, steps_per_epoch), budget.epochs);
  if (!plan.scoring_data || job.evaluation.patience) return;

  if (!job.evaluation.every_steps && steps_per_epoch < least_steps_between_evaluations) {
    job.evaluation.every_steps = round_up(least_steps_between_evaluations, steps_per_epoch);
  }
  const int64_t period = job.evaluation.every_steps.value_or(steps_per_epoch);
  job.evaluation.patience = ceil_div(
      std::max(least_steps_of_patience, least_epochs_of_patience * steps_per_epoch), period);
}

void raise_epochs_to_max_steps(Plan& plan) {
  TrainOptions& train = plan.job.train;
  if (!train.max_steps) return;
  const int64_t steps_per_epoch = Schedule(train, plan.train.records).steps_per_epoch();
  train.epochs = std::clamp(ceil_div(*train.max_steps, steps_per_epoch), train.epochs, max_epochs);
}

}  // namespace edl
