// Tracks the segment (a set of training files that are imported and trained on together) that the
// master has assigned to a worker. A segment's key is its number and its fingerprint (a checksum of
// its records). `key_` is the assigned segment's, and `open_key_` that of the one that the worker
// has open. A version counts training steps.
#include "core/worker/assigned_segment.h"

#include <fmt/core.h>

namespace edl {

void AssignedSegment::take(const wire::Assignment& assignment) {
  key_.clear();
  if (!assignment.has_segment()) return;
  const wire::Segment& sent = assignment.segment();
  key_ = fmt::format("{} {}", sent.number(), sent.fingerprint());
  // `groups` names the cached list of each record's user or query, say, for ranking metrics.
  segment_ = {.first_version = sent.first_version(),
              .first_epoch = sent.first_epoch(),
              .records = sent.records(),
              .fingerprint = sent.fingerprint(),
              .groups = sent.groups()};
  schedule_ = Schedule(plan_.job.train, segment_);
  if (!needs_opening()) return;
  // The master names the files, unless the job's plan already lists them.
  for (const std::string& name : sent.files()) segment_.files.push_back({.name = name});
  if (segment_.files.empty() && sent.number() < std::ssize(plan_.segments)) {
    segment_.files = plan_.segments[sent.number()].files;
  }
  if (segment_.files.empty() || plan_.segments.empty()) {
    throw IoError("the master named a segment that this job does not have");
  }
}

// Records that the segment could not be opened, and when to try again.
void AssignedSegment::note_failure(std::string key, Instant now) {
  failed_key_ = std::move(key);
  open_key_.clear();
  retry_at_ = now + Seconds(plan_.job.cluster.worker_timeout_seconds);
}

}  // namespace edl
