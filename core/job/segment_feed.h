#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/job/plan.h"

namespace edl {

/// Where a job under `data.follow` gets its new segments. Calls may take long, and only one runs at
/// a time.
class SegmentFeed {
 public:
  virtual ~SegmentFeed() = default;

  /// Looks for new files. `now` is in seconds since 1970.
  virtual void look(double now) = 0;
  /// Whether enough time has passed for `take` to give every file that was complete at the first
  /// `look`.
  [[nodiscard]] virtual bool has_settled() const = 0;
  /// Imports the next file that the last look found. The segment has no place in the run yet.
  virtual std::optional<Segment> take() = 0;
  /// Frees the imported records of a segment that training will not come back to.
  virtual void release(const Segment& segment) = 0;

  std::vector<Diagnostic> warnings;  // For the caller to show and clear.
};

/// `recorded` are the segments that the feed must not give again.
using FeedFactory = std::function<std::unique_ptr<SegmentFeed>(
    const Plan& plan, std::span<const Segment> recorded, int threads)>;

/// The feed of the files in `data.train`, a segment for each. `plan` must outlive it.
std::unique_ptr<SegmentFeed> make_folder_feed(const Plan& plan, std::span<const Segment> recorded,
                                              int threads);

}  // namespace edl
