// Resumes a run after files were added to `data.train`. A run's data is a list of segments, which
// are groups of files that are trained on one after another. Added files become a new segment.
// A segment names a file by its path, relative to the data's folder if the file lies there.
// A version is the number of steps that the model has been trained for.
#include "core/job/added_files.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/dataset/segment_data.h"
#include "core/dataset/synthetic.h"
#include "core/import/file_stamp.h"
#include "core/import/sources.h"
#include "core/job/resume.h"
#include "core/job/schedule.h"
#include "core/s3/listings.h"

namespace edl {
namespace {

/// The files of `data.train`. Empty for synthetic data, images, pipes or devices.
std::vector<SegmentFile> listed_files(const DataOptions& options) {
  if (synthetic_record_count(options.train, "data.train")) return {};
  const S3ListingCache listings;  // While it lives, this thread's S3 look-ups are cached.
  const SegmentNames names(options);
  std::vector<SegmentFile> files;
  for (const Source& source : find_sources(options.train, "data.train", options)) {
    // `stamp_of` finds a size and a modification time only for a regular file or an S3 object.
    if (source.is_image || !stamp_of(source.path)) return {};
    files.push_back({.name = names.name_of(source.path)});
  }
  return files;
}

struct FileChanges {
  std::vector<SegmentFile> added;
  std::set<std::string> missing;
};

FileChanges changes_of_files(const DataOptions& options, std::span<const Segment> saved_segments) {
  FileChanges changes;
  for (const Segment& segment : saved_segments) {
    for (const SegmentFile& file : segment.files) changes.missing.insert(file.name);
  }
  const std::set<std::string> known = changes.missing;
  for (const SegmentFile& file : listed_files(options)) {
    changes.missing.erase(file.name);
    if (!known.contains(file.name)) changes.added.push_back(file);
  }
  return changes;
}

/// Whether the run has more than one segment, or is about to. A renamed file counts as missing, and
/// starts no new segment. A run of one segment may then still resume, if the fingerprint of its
/// records is unchanged.
bool has_later_segments(std::span<const Segment> saved_segments, const FileChanges& changes) {
  return saved_segments.size() > 1 ||
         (!saved_segments.empty() && changes.missing.empty() && !changes.added.empty());
}

[[noreturn]] void refuse_changed_data(const std::string& change) {
  throw UserError(
      refusal_to_resume("`data.train` is not the data that the run was trained on: " + change,
                        "data.train", "restore the data"));
}

void expect_same_added_segments(const Plan& plan, const Job& saved_job, PrepareContext context) {
  if (plan.segments.size() > 1 && plan.job.train.epochs != saved_job.train.epochs) {
    throw UserError(refusal_to_resume(
        fmt::format("files were added to the run after its first ones had their {}, so "
                    "`train.epochs` cannot change",
                    counted(saved_job.train.epochs, "epoch")),
        "train.epochs", "change it back"));
  }
  context.warn = nullptr;
  for (const Segment& segment : std::span(plan.segments).subspan(1)) {
    Segment now = segment;
    import_segment(now, plan.features, plan.job.data, context);
    if (now == segment) continue;
    refuse_changed_data(backticked(segment.files.at(0).name) +
                        (segment.files.size() > 1 ? " or a file added with it" : "") +
                        " has changed");
  }
}

void add_segment(std::vector<SegmentFile> files, const TrainingState& state, Plan& plan,
                 const PrepareContext& context) {
  if (plan.optimization.depends_on_job_length()) {
    throw UserError(refusal_to_resume(
        fmt::format("{} was added to `data.train`, but `optimizer.schedule` was stretched over the "
                    "steps of the files before it",
                    backticked(files[0].name)),
        "data.train", "remove the new files"));
  }
  // The new segment starts where the one before it finishes its epochs, or where it stopped early.
  TrainOptions without_step_limit = plan.job.train;
  without_step_limit.max_steps.reset();
  const Schedule before(without_step_limit, plan.segments.back());
  const int64_t first = state.stopped_early ? state.version : before.last_version();
  Segment segment{
      .first_version = first, .first_epoch = before.epoch_at(first), .files = std::move(files)};
  import_segment(segment, plan.features, plan.job.data, context);
  plan.segments.push_back(std::move(segment));
}

}  // namespace

std::vector<Segment> first_segment_of(const Plan& plan) {
  std::vector<SegmentFile> files = listed_files(plan.job.data);
  if (files.empty()) return {};
  return {{.records = plan.train.records,
           .fingerprint = plan.train.fingerprint,
           .files = std::move(files)}};
}

// `recorded` is the checkpoint's list of segments.
std::vector<std::string> paths_of_first_segment(const DataOptions& options,
                                                std::span<const Segment> recorded) {
  if (recorded.empty() || !has_later_segments(recorded, changes_of_files(options, recorded))) {
    return options.train;
  }
  return SegmentNames(options).paths_of(recorded.front());
}

// `recorded` is the job as the checkpoint has it, and `manifest` describes that checkpoint.
Plan resume_with_added_files(CheckedJob checked, const Job& recorded, const Manifest& manifest,
                             const PrepareContext& context) {
  const std::vector<Segment>& saved_segments = manifest.state.segments;
  const Features fitted = Features::from_json(manifest.provenance.features);
  DataOptions& options = checked.job.data;
  FileChanges changes = changes_of_files(options, saved_segments);
  if (!has_later_segments(saved_segments, changes)) {
    Plan plan = make_training_plan(checked, &fitted, context);
    plan.segments = first_segment_of(plan);
    return plan;
  }
  if (!changes.missing.empty())
    refuse_changed_data("it lacks " + backticked(*changes.missing.begin()));

  // The plan is made from the first segment's files alone, and then `data.train` is restored.
  const std::vector<std::string> stated_paths =
      std::exchange(options.train, SegmentNames(options).paths_of(saved_segments.front()));
  Plan plan = make_training_plan(checked, &fitted, context);
  plan.job.data.train = stated_paths;
  plan.segments = saved_segments;
  expect_same_added_segments(plan, recorded, context);
  if (!changes.added.empty()) add_segment(std::move(changes.added), manifest.state, plan, context);
  return plan;
}

Segment last_segment_of(const Plan& plan) {
  return plan.segments.empty() ? Segment{.records = plan.train.records} : plan.segments.back();
}

}  // namespace edl
