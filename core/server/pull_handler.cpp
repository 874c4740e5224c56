// Answers pulls: workers' requests for a parameter server shard's dense weights or embedding rows.
// A pull's rule says which version of the model it gets:
//
//   STEP      exactly the named version; the pull is held until the shard reaches it
//   MINIMUM   the current version, if that is at least the named one
//   FIXED     exactly the named version, without waiting, for evaluation or prediction
#include "core/server/pull_handler.h"

#include <algorithm>

namespace edl {
namespace {

/// How many of the pull's ids belong to each embedding table.
std::span<const uint32_t> id_counts(const wire::Pull& pull) {
  return {pull.id_counts().data(), static_cast<size_t>(pull.id_counts_size())};
}

/// A pull for rows carries their ids in a frame, a message's binary attachment.
bool asks_for_rows(const Message& pull) { return !pull.frames.empty(); }

}  // namespace

void PullHandler::take(Message pull) {
  const wire::Pull& asked = pull.header.pull();
  // Drops a malformed pull, whose counts do not match its ids or the model's tables.
  if (asks_for_rows(pull) && !ids_fit(pull.frames[0], id_counts(asked), layout_)) return;
  if (asked.rule() == wire::Pull::STEP && asked.version() > shard_.version()) {
    hold(std::move(pull));
  } else {
    answer(pull);
  }
}

// Holds only a worker's newest pull for rows, and its newest for dense weights. `header.request()`
// numbers a worker's requests.
void PullHandler::hold(Message pull) {
  const auto earlier = std::ranges::find_if(held_, [&](const Message& held) {
    return held.sender() == pull.sender() && asks_for_rows(held) == asks_for_rows(pull);
  });
  if (earlier == held_.end()) {
    held_.push_back(std::move(pull));
  } else if (earlier->header.request() < pull.header.request()) {
    *earlier = std::move(pull);
  } else {
    Message retry;  // Answers a repeated pull, so that the worker knows this server is alive.
    retry.header.mutable_retry_later();
    reply_(pull, std::move(retry));
  }
}

void PullHandler::answer_held_pulls() {
  std::erase_if(held_, [&](const Message& pull) {
    const bool is_reached = pull.header.pull().version() <= shard_.version();
    if (is_reached) answer(pull);
    return is_reached;
  });
}

void PullHandler::forget(NodeId worker) {
  std::erase_if(held_, [&](const Message& pull) { return pull.sender() == worker; });
}

void PullHandler::answer(const Message& request) {
  const wire::Pull& pull = request.header.pull();
  const int64_t current = shard_.version();
  const int64_t version =
      pull.rule() == wire::Pull::MINIMUM ? std::max(pull.version(), current) : pull.version();

  // Scoring reads the shard's `model`: the weights, or their moving average if the job keeps one.
  const bool is_scoring = pull.rule() == wire::Pull::FIXED;
  const auto has_version = [&](int64_t asked) {
    return is_scoring ? shard_.holds_model(asked) : shard_.holds(asked);
  };

  Message reply;
  wire::Pulled& pulled = *reply.header.mutable_pulled();
  pulled.set_shard_version(current);
  if (has_version(version)) {
    // Says whether the shard already has the gradient for this slot (a minibatch of the step).
    pulled.set_slot_filled(pull.rule() == wire::Pull::STEP &&
                           accumulator_.has(version, pull.slot()));
    if (asks_for_rows(request)) {
      const RowRequest rows{.ids = request.frames[0].as<uint64_t>(), .counts = id_counts(pull)};
      // With `unseen_zeros`, an id that was never trained reads as zeros.
      reply.frames.push_back(shard_.rows(version, rows, pull.unseen_zeros()));
    } else {
      reply.frames.push_back(is_scoring ? shard_.model(version) : shard_.weights(version));
    }
  } else if (pull.rule() == wire::Pull::STEP) {
    pulled.set_result(wire::Pulled::PAST);  // The shard has moved past that version.
  } else {
    pulled.set_result(wire::Pulled::UNAVAILABLE);
    if (has_version(current - 1)) pulled.add_versions_in_memory(current - 1);
    pulled.add_versions_in_memory(current);
  }
  reply_(request, std::move(reply));
}

}  // namespace edl
