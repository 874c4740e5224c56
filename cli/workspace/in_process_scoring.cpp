// Runs `edl evaluate` and `edl predict` on small data in this process, since starting a master,
// parameter servers and workers would take most of the time.
#include "cli/workspace/in_process_scoring.h"

#include <algorithm>
#include <csignal>

#include "core/master/scoring_rounds.h"
#include "core/predictor/served_model.h"
#include "core/runtime/failure.h"
#include "core/worker/engine.h"
#include "transport/launch/signals.h"
#include "transport/machine.h"

namespace edl {
namespace {

// Within these limits on records and multiplications, scoring takes about a second or less.
constexpr double most_records_in_process = 50'000;
constexpr double most_multiplies_in_process = 1e10;
/// Roughly the multiplications that convolutions spend on each value of an image.
constexpr double multiplies_per_image_value = 10'000;
constexpr int64_t most_threads_in_process = 8;

/// Scores one minibatch at a time. It looks up embedding rows as a parameter server would, and runs
/// the model as a worker would.
class MinibatchScorer {
 public:
  MinibatchScorer(const RuntimeContext& runtime, const Checkpoint& checkpoint)
      : model_(load_served_model(runtime.files, checkpoint,
                                 std::make_shared<ServedPlan>(runtime.plan))),
        engine_(runtime, /*shards=*/1, EngineFactories::of(runtime.plan)),
        allocator_(runtime.allocator) {
    engine_.set_threads(static_cast<int>(std::min(usable_cores(), most_threads_in_process)));
    // A retrieval model needs the vectors of all candidate items before it can rank them.
    for (int64_t index = 0; index < engine_.item_minibatches(); ++index)
      score(Engine::Source::items, index);
  }

  wire::MinibatchScores score(Engine::Source source, int64_t index) {
    engine_.load(source, {.index = index}, /*next=*/{.index = index + 1});
    Weights weights{.dense = model_.dense};
    if (engine_.needs_rows()) {
      // The ids to look up in the only shard. `counts` says how many belong to each table.
      const RowRoutes::Route& route = engine_.routes().route(0);
      const std::span<const uint64_t> ids = route.ids.as<uint64_t>();
      model_.read_rows({.ids = {ids.begin(), ids.end()}, .counts = route.counts}, rows_);
      weights.rows = allocator_.copy_of(std::span(rows_));
    }
    // A retrieval model ranks some items in each call, and only the last call returns scores.
    for (;;) {
      if (std::optional<wire::MinibatchScores> scores = engine_.score(weights)) return *scores;
    }
  }

 private:
  ServedModel model_;
  Engine engine_;
  Allocator& allocator_;
  std::vector<float> rows_;
};

Outcome collect_scores(const RuntimeContext& runtime, const Checkpoint& checkpoint,
                       Console& console) {
  const Plan& plan = runtime.plan;
  MinibatchScorer scorer(runtime, checkpoint);
  const SignalQueue signals{SIGINT, SIGTERM, SIGHUP};
  const std::unique_ptr<ScoreCollector> collector =
      plan.purpose == Purpose::predict ? make_prediction_collector(plan, runtime.files)
                                       : make_multi_pass_collector(runtime);
  const int64_t minibatches = minibatches_to_score(plan, plan.scoring_data.value());
  for (int64_t index = 0; index < minibatches; ++index) {
    collector->take(scorer.score(Engine::Source::scoring, index));
    if (const std::vector<int> taken = signals.take(); !taken.empty())
      return {.status = Outcome::Status::stopped, .signal = taken.front()};
  }
  ScoringResult result = collector->finish();
  console.warn(result.warnings);
  return {.status = Outcome::Status::finished,
          .model_version = checkpoint.manifest.state.version,
          .records_scored = result.records,
          .metrics = std::move(result.metrics),
          .baseline = std::move(result.baseline),   // A constant predictor's metrics.
          .findings = std::move(result.findings)};  // Slice metrics and feature importance.
}

}  // namespace

bool suits_one_process(const Plan& plan) {
  // `zoo` is the path of the user's own models. Unless it is a TOML file it may hold a plug-in,
  // which needs a cluster to survive and report its crash.
  const std::string& zoo = plan.job.model.zoo;
  if (!plan.scoring_data || (!zoo.empty() && !zoo.ends_with(".toml"))) return false;
  const int64_t size = plan.job.train.minibatch_size;
  // The count includes any extra passes for slice metrics and feature importance. Evaluating a
  // retrieval model also scores the items of the training data.
  const int64_t minibatches = minibatches_to_score(plan, *plan.scoring_data);
  const int64_t scored = minibatches * std::min(size, plan.scoring_data->records);
  const bool ranks_items =
      plan.purpose == Purpose::evaluate && plan.features.schema().is_retrieval();
  const auto records = static_cast<double>(scored + (ranks_items ? plan.train.records : 0));
  const Shape& image = plan.features.spec().image.shape;
  // Each dense weight (`layout().size` of them) counts as one multiplication.
  const double multiplies_per_record =
      static_cast<double>(plan.model.layout().size) +
      (image.empty() ? 0 : multiplies_per_image_value * static_cast<double>(element_count(image)));
  return records <= most_records_in_process &&
         records * multiplies_per_record <= most_multiplies_in_process;
}

Outcome score_in_process(const Plan& plan, FileSystem& files, const Checkpoint& checkpoint,
                         Console& console) {
  HeapAllocator heap;
  NullLogger log;
  std::signal(SIGXFSZ, SIG_IGN);  // A write past `ulimit -f` then fails like one to a full disk.
  try {
    const std::string scratch_folder = cache_folder();
    return collect_scores({.plan = plan,
                           .files = files,
                           .allocator = heap,
                           .log = log,
                           .scratch_folder = scratch_folder},
                          checkpoint, console);
  } catch (...) {
    const wire::Failure failure = failure_from(std::current_exception());
    return {.error =
                Diagnostic{
                    .code = failure.code(), .message = failure.message(), .hint = failure.hint()},
            .users_mistake = failure.users_mistake()};
  }
}

}  // namespace edl
