// Checks and resumes a "followed" job: one that sets `data.follow`, and so trains on data files as
// they arrive. A segment is a set of files that are imported into a cached `Store` and trained on
// together. `logged` holds the segments in the run's segments.jsonl, which may list later ones
// than the checkpoint.
#include "core/job/following.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/dataset/segment_data.h"
#include "core/dataset/whole_file.h"
#include "core/formats/paths.h"
#include "core/job/resume.h"
#include "core/job/schedule.h"
#include "core/s3/listings.h"
#include "core/store/store.h"

namespace edl {
namespace {

enum class FileStatus : uint8_t { unchanged, changed, gone };

FileStatus status_of(const SegmentFile& file, const SegmentNames& names) {
  const std::string path = names.path_of(file.name);
  const std::optional<FileStamp> stamp = stamp_of(path);  // Its size and modification time.
  if (!stamp) return FileStatus::gone;
  return is_unchanged(file, path, *stamp) ? FileStatus::unchanged : FileStatus::changed;
}

/// Describes the segment's first file that has changed or is gone, if there is one.
std::optional<std::string> first_file_change(const Segment& segment, const SegmentNames& names) {
  for (const SegmentFile& file : segment.files) {
    const FileStatus status = status_of(file, names);
    if (status == FileStatus::unchanged) continue;
    return backticked(file.name) + (status == FileStatus::gone ? " is gone" : " has changed");
  }
  return std::nullopt;
}

[[noreturn]] void refuse_followed_resume(const std::string& cause, std::string_view remedy) {
  throw UserError(refusal_to_resume(cause, "data.train", remedy));
}

void expect_resumable(const Job& job, const TrainingState& state, const PrepareContext& context) {
  const S3ListingCache listings;       // Caches S3's answers while it exists.
  const SegmentNames names(job.data);  // Maps a file's recorded name to its path.
  for (const Segment& segment : state.segments) {
    for (const SegmentFile& file : segment.files) {
      if (status_of(file, names) != FileStatus::changed) continue;
      refuse_followed_resume(backticked(file.name) + " has changed since the run was trained on it",
                             "restore or remove it");
    }
  }
  // If training stopped within the last segment, its records must be cached or its files unchanged.
  TrainOptions endless = job.train;
  endless.max_steps.reset();
  const Segment& last = state.segments.back();
  if (state.version >= Schedule(endless, last).last_version() ||
      Store::open(context.cache_folder, last.fingerprint)) {
    return;
  }
  if (const std::optional<std::string> change = first_file_change(last, names)) {
    refuse_followed_resume(*change + ", and the checkpoint has only a part of its segment",
                           "restore it");
  }
}

}  // namespace

void check_follow_keys(const Job& job, Problems& problems) {
  const DataOptions& data = job.data;
  if (!data.follow) {
    if (!data.settle_seconds) return;
    problems.add_key_error("data.settle_seconds", "`data.settle_seconds` needs `data.follow`",
                           "remove it, or write `follow = true` in [data]");
    return;
  }
  const auto refuse_if = [&](bool is_set, const char* key, const char* hint) {
    if (is_set)
      problems.add_key_error(key, fmt::format("`{}` does not go with `data.follow`", key), hint);
  };
  const char* trains_once_hint =
      "remove it: a followed job trains once on each record, until it is stopped or "
      "reaches `train.max_steps`";
  refuse_if(job.train.epochs != 1, "train.epochs", trains_once_hint);
  refuse_if(job.train.steps_per_epoch > 0, "train.steps_per_epoch", trains_once_hint);
  const char* scoring_hint =
      "remove it: each new file is scored before it is trained on; "
      "`data.validation` may name other files to score";
  refuse_if(data.validation_fraction.has_value(), "data.validation_fraction", scoring_hint);
  refuse_if(!data.validation_time.empty(), "data.validation_time", scoring_hint);
  refuse_if(!data.validation_group.empty(), "data.validation_group", scoring_hint);
}

void expect_followable(const DataOptions& options) {
  bool may_grow = false;
  for (const std::string& path : options.train) {
    if (stamp_of(path)) continue;  // A single file.
    const size_t glob = path.find_first_of("*?[");
    const std::string folder =
        glob == std::string::npos ? path : path.substr(0, path.rfind('/', glob) + 1);
    if (is_s3(path)) expect_bucket(path);
    // In S3 a folder exists only once it holds an object, so a missing one is no error.
    if (!folder.empty() && !is_s3(folder) && !is_folder(folder)) {
      refuse_key("data.train", fmt::format("there is no folder {} to follow", backticked(folder)),
                 "make it, or correct the path; `data.follow` takes a folder or a glob");
    }
    may_grow = true;
  }
  if (may_grow) return;
  refuse_key("data.follow", "`data.follow` needs a folder or a glob in `data.train`",
             "name the folder that new files appear in; lines added to a file are not followed");
}

// Drops each vocabulary that the model can do without, so that it can learn values that come later.
Features with_open_vocabularies(const Features& features, const PrepareContext& context) {
  Features::Spec spec = features.spec();
  std::vector<std::string> closed;  // The columns that must keep their fixed vocabulary.
  for (Feature& feature : spec.inputs) {
    if (feature.type != Feature::Type::categorical) continue;
    const bool is_one_hot = feature.dense_width > 0;
    if (is_one_hot || !feature.onnx_input_name.empty()) {
      closed.push_back(feature.title);
      continue;
    }
    // An embedding table needs no vocabulary, since it keys its rows by the hash of the value.
    feature.type = Feature::Type::ids;
    feature.vocabulary.clear();
    feature.constant = false;  // A constant feature reads every value as the one seen so far.
  }
  if (!closed.empty() && context.warn) {
    context.warn({.code = "suspect_data",
                  .message = fmt::format("this model has a fixed place for each value of {}, so it "
                                         "will not learn values that the first files lack",
                                         listed(closed)),
                  .hint = "give such a column `hash_buckets` in a [features.NAME] table, or use a "
                          "model with embedding tables, such as `mlp`",
                  .key = "data.follow"});
  }
  return Features(std::move(spec));
}

// The segments from `logged[first]` on, stopping before one with a file that changed or is gone.
std::vector<Segment> intact_segments(const DataOptions& options, std::span<const Segment> logged,
                                     size_t first, const PrepareContext& context) {
  const S3ListingCache listings;
  const SegmentNames names(options);
  std::vector<Segment> intact;
  for (const Segment& segment : logged.subspan(std::min(first, logged.size()))) {
    if (const std::optional<std::string> change = first_file_change(segment, names)) {
      context.warn({.code = "invalid_data",
                    .message = *change +
                               ", and no checkpoint holds what was trained on it; the run "
                               "goes on with the files that are there now"});
      break;
    }
    intact.push_back(segment);
  }
  return intact;
}

void expect_replayable(const DataOptions& options, std::span<const Segment> recorded) {
  const S3ListingCache listings;
  const SegmentNames names(options);
  for (const Segment& segment : recorded) {
    if (const std::optional<std::string> change = first_file_change(segment, names)) {
      throw UserError({.code = "invalid_data",
                       .message = "cannot replay the run: " + *change,
                       .hint = "a replay needs every file that the run was trained on, under its "
                               "name in `data.train`",
                       .key = "data.train"});
    }
  }
}

Plan resume_following(const CheckedJob& checked, const Manifest& manifest,
                      std::span<const Segment> logged, PrepareContext context) {
  const DataOptions& options = checked.job.data;
  const std::vector<Segment>& begun = manifest.state.segments;
  if (begun.empty())
    refuse_followed_resume("the checkpoint lists no segment", "remove `data.follow`");
  context.seed = static_cast<uint64_t>(checked.job.seed);
  expect_resumable(checked.job, manifest.state, context);

  Plan plan = make_plan(checked, Features::from_json(manifest.provenance.features));
  plan.cache_folder = context.cache_folder;
  plan.segments = begun;
  if (logged.size() > begun.size() && logged[begun.size() - 1] == begun.back()) {
    std::ranges::move(intact_segments(options, logged, begun.size(), context),
                      std::back_inserter(plan.segments));
  }
  plan.train = segment_data(begun.front(), options, context.cache_folder);
  if (!options.validation.empty()) {
    plan.scoring_data =
        prepare_scoring(options.validation, "data.validation", ReadOptions::Use::evaluate, options,
                        plan.features, context);
  }
  return plan;
}

}  // namespace edl
