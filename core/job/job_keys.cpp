// Declares the keys of the TOML job file, with their limits and help texts. The keys of [model],
// [data] and [cluster] are declared by other overloads of `declare`.
#include "core/job/job.h"
#include "core/job/length.h"

namespace edl {
namespace {

// These limits lie far above real use, and low enough that their products fit in 64 bits.
constexpr double max_step_count = 1e12;
constexpr double max_minibatch_size = 1 << 20;
constexpr double max_seconds = 1e7;

/// Declares a key whose value must be from 1 to `most`.
config::Key& add_count(config::Keys& keys, const char* name, auto& field, double most,
                       const char* help) {
  return keys.add(name, field, help).at_least(1).at_most(most);
}

void declare_train_length(config::Keys& keys, TrainOptions& train) {
  add_count(keys, "epochs", train.epochs, max_epochs, "Passes over the data.")
      .default_text("chosen from the data");
  keys.add("steps_per_epoch", train.steps_per_epoch,
           "Makes an epoch this many steps, cut from an endless stream of passes over the data. "
           "-1 means all the data.")
      .at_least(-1)
      .at_most(max_step_count);
  add_count(keys, "max_steps", train.max_steps, max_step_count,
            "Stops at this model version, unless stated `epochs` end first.");
}

void declare_train_async(config::Keys& keys, TrainOptions& train) {
  add_count(keys, "get_model_steps", train.get_model_steps, 1e6,
            "Async mode: minibatches between a worker's pulls of the dense weights.");
  keys.add("max_staleness", train.max_staleness,
           "Async mode: a gradient that is more versions behind than this is computed again.")
      .at_least(0)
      .at_most(1e6)
      .default_text("unbounded");
  keys.add("lr_staleness_modulation", train.lr_staleness_modulation,
           "Async mode: divides the learning rate by the versions that a gradient is behind.");
  keys.add("max_minibatch_retry_num", train.max_minibatch_retry_num,
           "Async mode: the job fails when one minibatch is rejected as stale more often.")
      .at_least(0)
      .at_most(1e6);
}

void declare_train(config::Keys& keys, TrainOptions& train) {
  keys.add("mode", train.mode,
           "In sync mode a step waits for all its gradients, and a job always trains the same "
           "weights. In async mode each gradient is applied as it arrives.")
      .one_of({"sync", "async"});
  keys.add("precision", train.precision,
           "What training rounds the factors of large products to. Weights and sums stay float32. "
           "`bfloat16` is meant for CPUs with AVX512_BF16: others give the same bits, more slowly.")
      .one_of({"float32", "bfloat16"});
  add_count(keys, "minibatch_size", train.minibatch_size, max_minibatch_size,
            "Records in one gradient.");
  add_count(
      keys, "grads_to_wait", train.grads_to_wait, 4096,
      "Sync mode: gradients in one step, and so the most workers that can be busy. The number "
      "of workers never changes it.");
  declare_train_length(keys, train);
  add_count(keys, "minibatches_per_task", train.minibatches_per_task, 1e6,
            "How much work a worker leases at once. It never changes a sync result.")
      .default_text("automatic");
  declare_train_async(keys, train);
}

void declare_evaluation(config::Keys& keys, EvaluationOptions& evaluation) {
  add_count(keys, "every_steps", evaluation.every_steps, max_step_count,
            "Steps between evaluations. The last version is always evaluated.")
      .default_text("after each epoch");
  add_count(keys, "max_minibatches", evaluation.max_minibatches, max_step_count,
            "Evaluates on only the first so many minibatches.")
      .default_text("all");
  keys.add("monitor", evaluation.monitor,
           "The metric that picks the best checkpoint, and that `patience` watches.");
  add_count(keys, "patience", evaluation.patience, 1e6,
            "Stops training after this many evaluations in a row with no new best.")
      .default_text("automatic where `epochs` is; otherwise no early stop");
}

void declare_predict(config::Keys& keys, PredictOptions& predict) {
  keys.add("processor", predict.processor, "A plug-in's consumer of the predictions, by name.");
  keys.add("threshold", predict.threshold,
           "With two classes, the positive one is predicted above this probability. Accuracy, "
           "precision, recall and F1 follow it too.")
      .above(0)
      .below(1)
      .default_text("0.5");
  add_count(keys, "max_minibatches", predict.max_minibatches, max_step_count,
            "Predicts on only the first so many minibatches.")
      .default_text("all");
}

void declare_checkpoint(config::Keys& keys, CheckpointOptions& checkpoint) {
  add_count(keys, "every_steps", checkpoint.every_steps, max_step_count,
            "Steps between checkpoints.");
  keys.add("every_seconds", checkpoint.every_seconds, "Seconds between checkpoints.")
      .above(0)
      .at_most(max_seconds);
  keys.add("keep", checkpoint.keep,
           "How many of the newest checkpoints stay. 0 keeps all, and the best always stays.")
      .at_least(0)
      .at_most(1e6);
  keys.add("mirror", checkpoint.mirror,
           "A folder or `s3://BUCKET/PREFIX` that receives each checkpoint, and that `--resume` "
           "starts from on a new host.")
      .path();
}

/// Hints for other trainers' key names, and for misplaced keys of [optimizer].
void declare_hints(config::Keys& keys) {
  keys.hint_for("batch_size", "the key is `minibatch_size`, in [train]");
  keys.hint_for("num_epochs", "the key is `epochs`, in [train]");
  keys.hint_for("use_async", "write `mode = \"async\"` in [train]");
  keys.hint_for("num_workers", "the key is `workers`, in [cluster]");
  keys.hint_for("steps_per_execution", "the key is `minibatches_per_task`, in [train]");
  keys.hint_for("validation_steps", "the key is `max_minibatches`, in [evaluation]");
  keys.hint_for("learning_rate", "`learning_rate` belongs in [optimizer]");
  keys.hint_for("lr", "the key is `learning_rate`, in [optimizer]");
  keys.section("model").hint_for("name", "the key that names the model is `def`");
  config::Keys& data = keys.section("data");
  data.hint_for("path", "the keys that name files are `train`, `validation` and `predict`");
  data.hint_for("test", "data to score is `validation`, and data with no labels is `predict`");
  data.hint_for("target", "the key that names the column to predict is `label`");
}

}  // namespace

void declare(config::Keys& keys, Job& job) {
  keys.add("name", job.name, "Names the job's folder under `runs/`.")
      .default_text("the file's stem");
  keys.add("seed", job.seed, "Decides the initial weights, the order of the data and dropout.")
      .at_least(0);
  declare(keys.section("model", "What is trained."), job.model);
  declare(keys, job.data);
  declare_train(keys.section("train", "How steps are made, and how many."), job.train);
  keys.add("optimizer", job.optimizer,
           "The table [optimizer]: `name`, `learning_rate` and that optimizer's own keys.")
      .default_text("the model's");
  declare_evaluation(keys.section("evaluation", "Scoring on the validation data during training."),
                     job.evaluation);
  declare_predict(keys.section("predict", "Settings of `edl predict`."), job.predict);
  declare_checkpoint(
      keys.section("checkpoint",
                   "The last version and each new best are always saved. With neither interval, "
                   "other checkpoints come at intervals that follow the time of a save, at most 10 "
                   "minutes apart."),
      job.checkpoint);
  declare(keys.section("cluster", "The processes that run the job."), job.cluster);
  declare_hints(keys);
}

}  // namespace edl
