// Synchronous training on a parameter server: collects the gradients of all of a step's minibatches
// and then updates the server's shard of the weights. A slot is a minibatch's position in its step.
#include <algorithm>
#include <vector>

#include "core/server/gradient_accumulator.h"

namespace edl {
namespace {

/// Gradients are summed before their step is complete once this many consecutive slots are ready.
/// Fewer are quicker to add in the same pass as the weight update than one by one as they arrive.
constexpr size_t slots_worth_summing = 4;

/// Gathers the gradients of the step that starts at the shard's version, its count of steps so far.
class SyncAccumulator final : public GradientAccumulator {
 public:
  SyncAccumulator(Shard& shard, const RuntimeContext& runtime)
      : shard_(shard),
        max_slots_(runtime.plan.job.train.grads_to_wait),
        max_waiting_bytes_(runtime.sizes.waiting_bytes) {}

  PushResult offer(const wire::Push& push, Gradient gradient) override {
    // A worker pulls a step's weights from every shard first, so no push is for a later step.
    if (push.step() > shard_.version() || push.slot() < 0) return PushResult::invalid;
    if (has(push.step(), push.slot())) return PushResult::repeated;
    if (push.slot() >= push.slots() || push.slots() > max_slots_) return PushResult::invalid;
    if (slots_.empty()) open_step(push.slots());
    if (push.slots() != std::ssize(slots_)) return PushResult::invalid;
    const auto slot = static_cast<size_t>(push.slot());

    // A gradient over the memory limit is refused, and its worker pushes it again later. The
    // earliest missing slot always gets in, so the limit cannot stall the step.
    const auto bytes = static_cast<int64_t>(gradient.dense.size());
    if (slot > prefix_ && waiting_bytes_ + bytes > max_waiting_bytes_) return PushResult::later;
    waiting_bytes_ += bytes;
    slots_[slot] = std::move(gradient);
    filled_[slot] = true;
    while (prefix_ < slots_.size() && filled_[prefix_]) ++prefix_;

    if (prefix_ == slots_.size()) {
      apply_postponed_step();
    } else if (prefix_ - summed_ >= slots_worth_summing ||
               waiting_bytes_ + bytes > max_waiting_bytes_) {
      sum_prefix();
    }
    return PushResult::accepted;
  }

  /// Applies the step if all its gradients are in. The shard cannot step while a checkpoint being
  /// written needs the embedding tables unchanged, or once training has diverged.
  void apply_postponed_step() override {
    if (slots_.empty() || prefix_ < slots_.size() || !shard_.can_step()) return;
    shard_.step(slots_);
    open_step(0);
  }

  [[nodiscard]] int64_t first_unapplied_step() const override { return shard_.version(); }

  [[nodiscard]] bool has(int64_t step, int64_t slot) const override {
    if (step != shard_.version()) return step < shard_.version();
    return slot >= 0 && slot < std::ssize(filled_) && filled_[slot];
  }

  [[nodiscard]] bool is_between_steps() const override {
    return std::ranges::count(filled_, true) == 0;
  }

 private:
  void open_step(int64_t count) {
    slots_.assign(count, {});
    filled_.assign(count, false);
    prefix_ = summed_ = 0;
    waiting_bytes_ = 0;
  }

  void sum_prefix() {
    if (summed_ == prefix_) return;
    const std::span<Gradient> ready = std::span(slots_).subspan(summed_, prefix_ - summed_);
    for (const Gradient& slot : ready) waiting_bytes_ -= static_cast<int64_t>(slot.dense.size());
    shard_.sum_early(ready);
    summed_ = prefix_;
  }

  Shard& shard_;
  int64_t max_slots_;
  int64_t max_waiting_bytes_;

  std::vector<Gradient> slots_;  // Empty until a worker's push gives the step's number of slots.
  std::vector<bool> filled_;
  size_t prefix_ = 0;          // The number of filled slots before the first missing one.
  size_t summed_ = 0;          // The number of slots whose dense gradients are summed.
  int64_t waiting_bytes_ = 0;  // The size of the dense gradients not yet summed.
};

}  // namespace

std::unique_ptr<GradientAccumulator> make_sync_accumulator(Shard& shard,
                                                           const RuntimeContext& runtime) {
  return std::make_unique<SyncAccumulator>(shard, runtime);
}

}  // namespace edl
