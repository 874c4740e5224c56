#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/job/plan.h"

namespace edl {

/// Supplies new data to a job that trains on files as they arrive (`data.follow`). A segment is a
/// set of files that is imported and trained on as one unit. Calls may take long, and only one runs
/// at a time.
class SegmentFeed {
 public:
  virtual ~SegmentFeed() = default;

  /// Looks for new files. `now` is in seconds since 1970.
  virtual void look(double now) = 0;
  /// A file is taken only after it has stayed unchanged for a settling time. Returns whether the
  /// calls to `look` have spanned that time, so that `take` can give every file that was already
  /// complete at the first call.
  [[nodiscard]] virtual bool has_settled() const = 0;
  /// Imports the next file that the last `look` found. The caller still has to set the segment's
  /// `first_version` and `first_epoch`: the training steps and epochs that come before it.
  virtual std::optional<Segment> take() = 0;
  /// Frees the imported records of a segment that training will not come back to.
  virtual void release(const Segment& segment) = 0;

  std::vector<Diagnostic> warnings;  // For the caller to show and clear.
};

/// `recorded` are the segments that the job has already taken, which the feed must not give again.
using FeedFactory = std::function<std::unique_ptr<SegmentFeed>(
    const Plan& plan, std::span<const Segment> recorded, int threads)>;

/// A feed that makes one segment of each file in `data.train`. `plan` must outlive the feed.
std::unique_ptr<SegmentFeed> make_folder_feed(const Plan& plan, std::span<const Segment> recorded,
                                              int threads);

}  // namespace edl
