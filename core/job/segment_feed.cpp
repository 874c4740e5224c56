// Supplies a job that trains on files as they arrive (`data.follow`). Each new file is imported
// into the data cache (a Store) as one segment, the unit of data that is trained on together.
// `recorded` are the segments that the job has already taken.
#include "core/job/segment_feed.h"

#include "core/dataset/folder_watch.h"
#include "core/store/store.h"

namespace edl {
namespace {

class FolderFeed final : public SegmentFeed {
 public:
  FolderFeed(const Plan& plan, std::span<const Segment> recorded, int threads)
      : plan_(plan),
        context_{.seed = static_cast<uint64_t>(plan.job.seed),
                 .threads = threads,
                 .cache_folder = plan.cache_folder,
                 .warn = [this](const Diagnostic& warning) { warnings.push_back(warning); }},
        watch_(plan.job.data, recorded, context_.warn) {}

  void look(double now) override { watch_.look(now); }
  /// A file counts as fully written once it has stayed unchanged for a set time. Returns whether
  /// the folder has been watched for that long.
  [[nodiscard]] bool has_settled() const override { return watch_.has_settled(); }

  std::optional<Segment> take() override {
    Segment segment;
    const auto import = [&](const SegmentFile& file) {
      segment = {.files = {file}};
      import_segment(segment, plan_.features, plan_.job.data, context_);
    };
    return watch_.take(import) ? std::optional(segment) : std::nullopt;
  }

  void release(const Segment& segment) override {
    // `fingerprint` names the cached records, and `groups` their cached `data.group` column.
    Store::remove(plan_.cache_folder, segment.fingerprint);
    if (!segment.groups.empty()) Store::remove(plan_.cache_folder, segment.groups);
  }

 private:
  const Plan& plan_;
  PrepareContext context_;
  FolderWatch watch_;
};

}  // namespace

std::unique_ptr<SegmentFeed> make_folder_feed(const Plan& plan, std::span<const Segment> recorded,
                                              int threads) {
  return std::make_unique<FolderFeed>(plan, recorded, threads);
}

}  // namespace edl
