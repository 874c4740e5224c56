// The stages of a minibatch on a worker: it is loaded while its weights are pulled from the shards
// (parameter servers), then computed, and then its gradient is pushed. "Rows" are embedding rows,
// a "slot" is a minibatch's place in a step, and a "segment" is a set of data files that are
// imported and trained on together. `dense_`, `rows_` and `push_` are each an `Exchange`: a request
// to all shards, which is repeated until each has answered.
#include "core/worker/minibatch_pipeline.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/protocol/core_share.h"

namespace edl {
namespace {

Blob first_frame(const Message& answer) { return answer.frames[0]; }

/// Whether a minibatch is large enough to set the typical time per minibatch, by which stragglers
/// are judged. If the short last minibatch of a pass set that time, every full one would seem to
/// hang.
bool is_typical(const Plan& plan, int64_t records) {
  const PreparedData& data =
      plan.purpose != Purpose::train && plan.scoring_data ? *plan.scoring_data : plan.train;
  return 2 * records >= std::min(plan.job.train.minibatch_size, data.records);
}

}  // namespace

MinibatchPipeline::MinibatchPipeline(const RuntimeContext& runtime, const wire::Launch& launch,
                                     const ShardMap& map, Outbox& outbox)
    : runtime_(runtime),
      shard_map_(map),
      links_{.outbox = outbox},
      dense_(links_),
      rows_(links_),
      push_(links_),
      assigned_(runtime.plan) {
  if (runtime.clock != nullptr) timer_.emplace(launch, outbox);
}

// Runs `work` outside the worker's event handlers, and afterwards `then` as one of them.
void MinibatchPipeline::run(std::function<void()> work, std::function<void()> then) {
  EDL_ASSERT(!working_);
  working_ = true;
  working_ticks_ = 0;
  if (timer_) {
    work = [this, untimed = std::move(work)] {
      last_work_.began = runtime_.clock();
      untimed();
      last_work_.ended = runtime_.clock();
    };
  }
  links_.outbox.run(LongWork::Lane::foreground, std::move(work), [this, then = std::move(then)] {
    working_ = false;
    then();
    on_work_done_();
  });
}

// `changed` is called whenever work begun by `run` has ended, as the worker may then do more.
void MinibatchPipeline::set_up(EngineFactories factories, std::function<void()> changed) {
  on_work_done_ = std::move(changed);
  auto engine = std::make_shared<std::unique_ptr<Engine>>();
  run(
      [this, engine, factories = std::move(factories)] {
        *engine = std::make_unique<Engine>(runtime_, shard_map_.shards(), factories);
      },
      [this, engine] { engine_ = std::move(*engine); });
}

// `assigned_` tracks the segment that the master has assigned to this worker, and its `key` is that
// segment's id. After a failure to open it, `may_open` is false until it is time to try again.
void MinibatchPipeline::open_segment() {
  if (!assigned_.may_open(links_.outbox.now)) return;
  opening_ = true;
  auto opened = std::make_shared<bool>();
  run(
      [this, opened, segment = assigned_.segment(), is_last_try = assigned_.has_failed()] {
        try {
          engine_->open_segment(segment);
          *opened = true;
        } catch (const std::runtime_error& error) {
          if (is_last_try) throw;
          runtime_.log.warning(error.what());
        }
      },
      [this, opened, key = assigned_.key()] {
        opening_ = false;
        if (*opened) {
          assigned_.note_opened(key);
        } else {
          assigned_.note_failure(key, links_.outbox.now);
        }
      });
}

// `nearby` says, per shard, whether its server is on this host.
void MinibatchPipeline::update_peers(std::vector<NodeId> servers, const std::vector<bool>& nearby) {
  const std::vector<NodeId> before = std::exchange(links_.servers, std::move(servers));
  unanswered_ticks_.resize(links_.servers.size());
  for (size_t shard = 0; shard < before.size(); ++shard) {
    if (links_.servers[shard] == before[shard]) continue;
    unanswered_ticks_[shard] = 0;
    for (Exchange* exchange : {&push_, &dense_, &rows_}) exchange->redirect(shard);
  }
  const Plan& plan = runtime_.plan;
  std::vector<int> distant;
  for (int shard = 0; shard < shard_map_.shards(); ++shard) {
    if (!nearby[shard] || !plan.job.cluster.shared_memory) distant.push_back(shard);
  }
  // `early_` sends finished parts of a gradient while the backward pass still runs. Clipping rules
  // that out, since it rescales the whole gradient at the end.
  if (!early_ && !distant.empty() && !plan.optimization.clip_norm) {
    early_ = std::make_unique<GradientPartSender>(links_, shard_map_, runtime_.sizes.part_floats);
  }
  if (early_) early_->set_distant_shards(std::move(distant));
}

void MinibatchPipeline::fetch(MinibatchTask task) {
  abandon_fetch();
  // `task.dense` is set if the worker already has the dense weights.
  if (!task.dense) pull_dense(task.pull);
  run([this, source = task.source, number = task.number,
       next = task.next] { engine_->load(source, number, next); },
      [this, began = links_.outbox.now, source = task.source] {
        load_time_ = links_.outbox.now - began;
        if (timer_ && source == Engine::Source::training) timer_->loaded(last_work_);
        if (task_ && engine_->needs_rows()) pull_rows(task_->pull);
      });
  task_ = std::move(task);
}

void MinibatchPipeline::take_cores(const wire::CoreShare& share) {
  const int64_t from_job = runtime_.plan.job.cluster.threads;
  const auto threads =
      static_cast<int>(from_job > 0 ? from_job : cores_of_share(share, runtime_.machine_cores));
  if (threads == threads_) return;
  // The master judges stragglers by the quickest worker's typical time. A time that was measured
  // with more threads can no longer be met, so it is scaled up.
  if (threads < threads_) typical_time_ *= static_cast<double>(threads_) / threads;
  threads_ = threads;
  runtime_.log.info("computing with " + counted(threads, "thread"));
}

void MinibatchPipeline::abandon_fetch() {
  task_.reset();
  dense_.clear();
  rows_.clear();
}

void MinibatchPipeline::pull_dense(const wire::Pull& pull) {
  std::vector<Exchange::Call> calls(shard_map_.shards());
  for (int shard = 0; shard < shard_map_.shards(); ++shard) {
    *calls[shard].request.header.mutable_pull() = pull;
    calls[shard].answer_bytes = shard_map_.range(shard).bytes();
  }
  dense_.start(std::move(calls));
}

void MinibatchPipeline::pull_rows(const wire::Pull& pull) {
  std::vector<Exchange::Call> calls(shard_map_.shards());
  for (int shard = 0; shard < shard_map_.shards(); ++shard) {
    // A route is the minibatch's ids whose rows lie on this shard.
    const RowRoutes::Route& route = engine_->routes().route(shard);
    Message& request = calls[shard].request;
    wire::Pull& asked = *request.header.mutable_pull() = pull;
    asked.mutable_id_counts()->Assign(route.counts.begin(), route.counts.end());
    request.frames.push_back(route.ids);
    calls[shard].answer_bytes = route.floats * sizeof(float);
  }
  rows_.start(std::move(calls));
}

std::optional<Fetched> MinibatchPipeline::take_fetched() {
  if (!task_ || working_ || dense_.is_pending() || rows_.is_pending()) return std::nullopt;

  // `served` means that a shard gave its weights, and `slot_filled` that it already has this
  // minibatch's gradient.
  Fetched fetched{.has_gradient_already = dense_.answered()};
  for (const Exchange* exchange : {&dense_, &rows_}) {
    for (const Message& answer : exchange->answers()) {
      const wire::Pulled& pulled = answer.header.pulled();
      fetched.served &= pulled.result() == wire::Pulled::SERVED;
      fetched.highest_version = std::max(fetched.highest_version, pulled.shard_version());
      if (exchange != &dense_) continue;
      fetched.has_gradient_already &= pulled.slot_filled();
      fetched.shard_versions.push_back(pulled.shard_version());
    }
  }
  if (fetched.served) {
    fetched.weights.dense = task_->dense ? *task_->dense : join_dense();
    if (rows_.answered()) {
      fetched.weights.rows = engine_->routes().gather(mapped(rows_.answers(), first_frame));
    }
  }
  abandon_fetch();
  return fetched;
}

Blob MinibatchPipeline::join_dense() {
  const std::vector<Message>& answers = dense_.answers();
  if (answers.size() == 1) return answers[0].frames[0];
  Blob whole = runtime_.allocator.allocate(shard_map_.whole_range().bytes());
  for (int shard = 0; shard < shard_map_.shards(); ++shard) {
    const FloatRange range = shard_map_.range(shard);
    std::copy_n(answers[shard].frames[0].as<float>().data(), range.count,
                whole.as<float>().data() + range.first);
  }
  return whole;
}

void MinibatchPipeline::train(Weights weights, int64_t version,
                              std::function<void(MinibatchGradient)> then) {
  auto gradient = std::make_shared<MinibatchGradient>();
  trained_for_ = master_;
  if (early_) early_->begin();
  engine_->set_threads(threads_);
  run(
      [this, gradient, version, weights = std::move(weights)] {
        *gradient = engine_->train(weights, version, early_.get());
      },
      [this, gradient, began = links_.outbox.now, then = std::move(then)] {
        if (timer_) timer_->trained(last_work_, engine_->take_layer_times());
        // `weight` is the sum of the records' weights.
        if (gradient->weight > 0 && is_typical(runtime_.plan, gradient->records)) {
          typical_time_ = load_time_ + (links_.outbox.now - began);
        }
        then(std::move(*gradient));
      });
}

void MinibatchPipeline::score(const Weights& weights,
                              std::function<void(wire::MinibatchScores)> then) {
  auto scores = std::make_shared<std::optional<wire::MinibatchScores>>();
  engine_->set_threads(threads_);
  run([this, scores, weights] { *scores = engine_->score(weights); },
      [this, scores, weights, began = links_.outbox.now, then = std::move(then)] {
        if (!*scores) {  // The engine has done only part of the work.
          score(weights, then);
          return;
        }
        if (timer_) {
          timer_->pause();
          engine_->take_layer_times();
        }
        // In a training job only training sets the typical time, since it is slower than scoring.
        if (runtime_.plan.purpose != Purpose::train &&
            is_typical(runtime_.plan, (*scores)->records())) {
          typical_time_ = load_time_ + (links_.outbox.now - began);
        }
        then(std::move(**scores));
      });
}

// `versions` has, per shard, the version of the weights used. It is empty in synchronous training.
void MinibatchPipeline::push(const MinibatchGradient& gradient, int64_t step, int64_t slot,
                             std::span<const int64_t> versions) {
  // A gradient that was begun under an earlier master is dropped.
  if (trained_for_ != master_) return;
  std::vector<Exchange::Call> calls(shard_map_.shards());
  for (int shard = 0; shard < shard_map_.shards(); ++shard) {
    Message& request = calls[shard].request;
    wire::Push& push = *request.header.mutable_push();
    push.set_master(static_cast<uint64_t>(master_));
    push.set_step(step);
    push.set_slot(slot);
    push.set_slots(assigned_.schedule().slots_in(step));
    push.set_gradient_version(versions.empty() ? step : versions[shard]);
    push.set_records(gradient.records);
    push.set_weight(gradient.weight);
    push.set_loss(gradient.loss);
    push.set_baseline_loss(gradient.baseline_loss);
    if (gradient.weight == 0) continue;
    const RowRoutes::Route& route = engine_->routes().route(shard);
    push.mutable_id_counts()->Assign(route.counts.begin(), route.counts.end());
    request.frames = {shard_map_.range(shard).of(gradient.dense), route.ids, gradient.rows[shard]};
    // Under `min_count`, an id gets its row only once it has occurred often enough.
    if (runtime_.plan.model.layout().admits_by_count()) request.frames.push_back(route.occurrences);
    // The first try omits the parts that `early_` has sent already. Repeats send the whole request.
    if (early_) calls[shard].shorter_first_request = early_->remainder(shard, request);
  }
  push_.start(std::move(calls));
}

void MinibatchPipeline::take_answer(Message& answer) {
  const auto server = std::ranges::find(links_.servers, answer.sender());
  if (server != links_.servers.end()) unanswered_ticks_[server - links_.servers.begin()] = 0;
  if (timer_) timer_->take_server_time(answer.header.server_time());
  for (Exchange* exchange : {&push_, &dense_, &rows_}) {
    if (exchange->take(answer)) return;
  }
}

void MinibatchPipeline::tick() {
  ++working_ticks_;
  for (Exchange* exchange : {&push_, &dense_, &rows_}) exchange->tick();
  count_unanswered_ticks();
  if (timer_) timer_->report();
}

void MinibatchPipeline::note_idle() {
  if (timer_ && !working_ && !fetching() && !push_.is_pending())
    timer_->note_idle(runtime_.clock());
}

// A request counts as ignored by a shard once it has been repeated, until the shard answers.
void MinibatchPipeline::count_unanswered_ticks() {
  // A worker that declares itself cut off gets replaced. It waits at least twice the timeout, so
  // that a server that answers nobody is found to have failed before the worker is blamed.
  constexpr double slow_link_factor = 20;
  const Seconds patience = std::max(2 * Seconds(runtime_.plan.job.cluster.worker_timeout_seconds),
                                    slow_link_factor * typical_time_);
  const bool was_cut_off = std::exchange(is_cut_off_, false);
  for (size_t shard = 0; shard < unanswered_ticks_.size(); ++shard) {
    if (push_.is_ignored_by(shard) || dense_.is_ignored_by(shard) || rows_.is_ignored_by(shard)) {
      ++unanswered_ticks_[shard];
    }
    if (static_cast<double>(unanswered_ticks_[shard]) * tick_interval <= patience) continue;
    is_cut_off_ = true;
    if (was_cut_off) continue;
    runtime_.log.warning(
        fmt::format("server {} does not answer; a firewall between its host and this one must let "
                    "`cluster.port_range` through",
                    shard));
  }
}

std::vector<NodeId> MinibatchPipeline::silent_servers() const {
  const Seconds timeout(runtime_.plan.job.cluster.worker_timeout_seconds);
  std::vector<NodeId> silent;
  for (size_t shard = 0; shard < unanswered_ticks_.size(); ++shard) {
    if (static_cast<double>(unanswered_ticks_[shard]) * tick_interval > timeout)
      silent.push_back(links_.servers[shard]);
  }
  return silent;
}

Seconds MinibatchPipeline::busy_time() const {
  // Time spent opening data does not count, or the worker would seem to hang: opening may convert
  // the files into the cache, which takes far longer than any minibatch.
  const int64_t ticks =
      std::max({working_ && engine_ && !opening_ ? working_ticks_ - 1 : 0, push_.ignored_ticks(),
                dense_.ignored_ticks(), rows_.ignored_ticks()});
  return static_cast<double>(ticks) * tick_interval;
}

}  // namespace edl
