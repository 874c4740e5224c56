// Checks that each count and time in a received message is one that some job could reach, so that
// arithmetic on it cannot overflow.
#include "core/protocol/bounds.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace edl {
namespace {

/// The bound is low enough for hundreds of counts to be added without overflow.
bool is_count(int64_t count) { return count >= 0 && count < (int64_t{1} << 54U); }

bool is_duration(double seconds) { return std::isfinite(seconds) && seconds >= 0; }

/// A "run" is a range of minibatches, [first, end).
bool run_is_bounded(const wire::RangeLease& run) {
  return is_count(run.first()) && is_count(run.end());
}

/// A lease is work that the master assigns to a worker. A StepLease covers the steps [first, end):
/// of each step's minibatches, the worker computes one in every `lanes`, starting at index `lane`.
/// A segment is a set of data files that are trained on together.
bool assignment_is_bounded(const wire::Assignment& assignment) {
  const wire::StepLease& steps = assignment.steps();
  const wire::Segment& segment = assignment.segment();
  return is_count(segment.number()) && is_count(segment.first_version()) &&
         is_count(segment.first_epoch()) && is_count(segment.records()) &&
         is_count(steps.first()) && is_count(steps.end()) && is_count(steps.lane()) &&
         is_count(steps.lanes()) &&
         std::ranges::all_of(assignment.training().runs(), run_is_bounded) &&
         std::ranges::all_of(assignment.scoring().runs(), run_is_bounded);
}

bool worker_status_is_bounded(const wire::WorkerStatus& status) {
  return is_duration(status.busy_seconds()) && is_duration(status.typical_seconds()) &&
         std::ranges::all_of(status.remaining(), run_is_bounded);
}

/// `position` is the first step that a parameter server (shard) has not applied, and `reach` is one
/// past the latest step for which it has accepted a gradient. Each `table_` list has a count per
/// embedding table: of its rows, of ids still too rare to get a row (`waiting`), and of dropped
/// rows (`expired`).
bool shard_status_is_bounded(const wire::ShardStatus& status) {
  return is_count(status.version()) && is_count(status.position()) && is_count(status.reach()) &&
         is_count(status.totals().records()) &&
         std::ranges::all_of(status.table_rows(), is_count) &&
         std::ranges::all_of(status.table_waiting(), is_count) &&
         std::ranges::all_of(status.table_expired(), is_count);
}

bool shard_state_is_bounded(const wire::ShardState& state) {
  return is_count(state.version()) && is_count(state.optimizer_updates()) &&
         is_count(state.totals().records()) && is_count(state.high_loss_steps()) &&
         is_count(state.position()) && is_count(state.reach()) &&
         std::ranges::all_of(state.table_expired(), is_count);
}

bool profile_is_bounded(const wire::Profile& profile) {
  return std::ranges::all_of(profile.parts(), is_duration, &wire::Profile::Part::seconds) &&
         std::ranges::all_of(profile.spans(), [&](const wire::Profile::Span& span) {
           return std::cmp_less(span.part(), profile.parts_size()) && is_duration(span.began()) &&
                  is_duration(span.seconds());
         });
}

}  // namespace

bool has_plausible_numbers(const wire::Envelope& header) {
  const wire::ServerTime& time = header.server_time();
  if (!is_duration(time.waited_seconds()) || !is_duration(time.apply_seconds())) return false;
  switch (header.body_case()) {
    case wire::Envelope::kAssignment:
      return assignment_is_bounded(header.assignment());
    case wire::Envelope::kWorkerStatus:
      return worker_status_is_bounded(header.worker_status());
    case wire::Envelope::kShardStatus:
      return shard_status_is_bounded(header.shard_status());
    case wire::Envelope::kScores:
      return run_is_bounded(header.scores().run()) &&
             std::ranges::all_of(header.scores().minibatches(), is_count,
                                 &wire::MinibatchScores::records);
    case wire::Envelope::kPush:  // A gradient.
      return is_count(header.push().step());
    case wire::Envelope::kForward:  // From a server to its standby replica.
      return is_count(header.forward().push().step()) &&
             shard_state_is_bounded(header.forward().state());
    case wire::Envelope::kPulled:  // A server's answer to a request for weights.
      return is_count(header.pulled().shard_version());
    case wire::Envelope::kReport:
      return is_count(header.report().version()) && is_count(header.report().records_trained());
    case wire::Envelope::kProfile:
      return profile_is_bounded(header.profile());
    default:
      return true;
  }
}

}  // namespace edl
