// The master's list of segments. A *segment* is a set of data files that are imported and trained
// on together. Training has begun the first `begun_` of them. Under the job key `data.follow`, the
// *feed* watches a folder and imports new files as further segments, and the *segment log* on disk
// records their order for a restart.
#include "core/master/segment_queue.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/dataset/folder_watch.h"
#include "core/job/segment_log.h"

namespace edl {
namespace {

constexpr Seconds default_look_pause{1};
constexpr Seconds longest_look_pause{60};
/// The pause between two looks for new files, as a multiple of the time that a look takes. A folder
/// of very many files then costs 2% of a core.
constexpr double pause_per_look = 50;

std::string warning_line(const Diagnostic& warning) {
  std::string text = warning.message;
  if (const std::optional<Place>& place = warning.place; place && place->line > 0) {
    text += fmt::format(" ({}:{})", printable(place->file), place->line);
  }
  return warning.hint.empty() ? text : fmt::format("{}; {}", text, warning.hint);
}

}  // namespace

SegmentQueue::SegmentQueue(const CoordinatorContext& context, std::function<void()> changed)
    : context_(context),
      plan_(context.runtime.plan),
      changed_(std::move(changed)),
      segments_(plan_.segments) {}

void SegmentQueue::start(const std::vector<Segment>& begun) {
  const auto same_files = [](const Segment& a, const Segment& b) { return a.files == b.files; };
  if (plan_.job.data.follow) {
    std::vector<Segment> logged = read_segment_log(context_.runtime.files, plan_.run_folder);
    if (!logged.empty()) segments_ = std::move(logged);
    // A full disk can leave the log behind the checkpoint. The checkpoint's list then replaces it.
    if (std::ranges::mismatch(begun, segments_, same_files).in1 != begun.end()) segments_ = begun;
  }
  if (segments_.empty()) segments_.push_back({.records = plan_.train.records});
  begun_ = std::clamp<size_t>(begun.size(), 1, segments_.size());
  for (size_t i = 1; i < begun_; ++i) segments_[i] = begun[i];
  segments_in_plan_ =
      std::ranges::mismatch(plan_.segments, segments_, same_files).in1 - plan_.segments.begin();
  saved_version_ = context_.launch.version();
  first_unreleased_ = std::max<size_t>(1, current_index());
  // Has the master report its state, with the begun segments, to the supervisor (the launching
  // process). The serial numbers that report, so that its arrival can be checked.
  report_serial_ = context_.reports.request();
  if (!plan_.job.data.follow) return;
  feed_ = context_.make_feed(plan_, segments_, static_cast<int>(context_.runtime.machine_cores));
}

void SegmentQueue::fill_in(wire::MasterState& state) const {
  if (plan_.segments.empty()) return;
  // The supervisor keeps the begun segments for a replacement master. Only those that it has not
  // confirmed yet are sent.
  state.set_segments_kept(context_.reports.has_arrived(report_serial_) ? begun_
                                                                       : kept_by_supervisor_);
  for (size_t i = state.segments_kept(); i < begun_; ++i) {
    state.add_segments(segment_lines({&segments_[i], 1}));
  }
}

const Segment* SegmentQueue::next() const {
  return begun_ < segments_.size() ? &segments_[begun_] : nullptr;
}

void SegmentQueue::ask_for_next() {
  wants_next_ = true;
  tick();
}

void SegmentQueue::tick() {
  if (!feed_ || feed_is_busy_) return;
  if (wants_next_ && may_have_files_) {
    take();
  } else if (context_.outbox.now >= next_look_) {
    look();
  }
}

void SegmentQueue::look() {
  // A segment's imported records are freed once the second newest checkpoint (`safe_version_`) is
  // past that segment. A restart falls back on that checkpoint if the newest is damaged.
  std::vector<Segment> unneeded;
  while (first_unreleased_ < current_index() &&
         segments_[first_unreleased_ + 1].first_version <= safe_version_) {
    unneeded.push_back(segments_[first_unreleased_++]);
  }
  const Instant began = context_.outbox.now;
  run_feed(
      [feed = feed_.get(), began, unneeded = std::move(unneeded)] {
        for (const Segment& segment : unneeded) feed->release(segment);
        feed->look(began.count());
      },
      [this, began] {
        // A new file is taken only once it has stayed unchanged for the settling time.
        const Seconds shortest =
            std::min(default_look_pause, Seconds(settle_seconds_of(plan_.job.data) / 2));
        // A look that is slow only once, as after the process was suspended, must not cause a long
        // pause.
        const Seconds took = std::min(context_.outbox.now - began, 2 * last_look_duration_);
        last_look_duration_ = context_.outbox.now - began;
        next_look_ =
            context_.outbox.now + std::clamp(pause_per_look * took, shortest, longest_look_pause);
        may_have_files_ = true;
      });
}

// Has the feed import the next new file. Until the feed has settled (has watched for a whole
// settling time), finding no file does not show that there is none.
void SegmentQueue::take() {
  auto taken = std::make_shared<std::optional<Segment>>();
  run_feed([feed = feed_.get(), taken] { *taken = feed->take(); },
           [this, taken] {
             may_have_files_ = taken->has_value();
             feed_is_empty_ = !*taken && feed_->has_settled();
             if (!*taken) return;
             wants_next_ = false;
             segments_.push_back(std::move(**taken));
           });
}

void SegmentQueue::run_feed(std::function<void()> work, std::function<void()> then) {
  feed_is_busy_ = true;
  context_.outbox.run(LongWork::Lane::background, std::move(work), [this, then = std::move(then)] {
    feed_is_busy_ = false;
    for (const Diagnostic& warning : std::exchange(feed_->warnings, {})) {
      context_.event_log.warn(warning_line(warning));
    }
    then();
    changed_();
  });
}

void SegmentQueue::begin_next(int64_t version, int64_t epochs_before) {
  if (context_.reports.has_arrived(report_serial_)) kept_by_supervisor_ = begun_;
  report_serial_ = context_.reports.request();
  Segment& segment = segments_.at(begun_++);
  segment.first_version = version;
  segment.first_epoch = epochs_before;
}

void SegmentQueue::log_current(std::function<void()> then) {
  // An earlier master may have died in mid-line, so each master first writes the whole log.
  std::vector<Segment> all = log_is_whole_ ? std::vector<Segment>() : segments_;
  auto error = std::make_shared<std::string>();
  context_.outbox.run(
      LongWork::Lane::background,
      [&plan = plan_, &files = context_.runtime.files, all = std::move(all), line = current_index(),
       admitted = current(), error] {
        if (!plan.job.data.follow) return;
        try {
          if (all.empty()) {
            append_to_segment_log(files, plan.run_folder, line, admitted);
          } else {
            write_segment_log(files, plan.run_folder, all);
          }
        } catch (const IoError& failure) {
          *error = failure.what();
        }
      },
      [this, error, then = std::move(then)] {
        log_is_whole_ = error->empty();
        if (!log_is_whole_) {
          context_.event_log.warn("only the next checkpoint will record a segment: " + *error);
        }
        then();
      });
}

void SegmentQueue::drop_next() {
  segments_.erase(segments_.begin() + static_cast<int64_t>(begun_));
  segments_in_plan_ = std::min(segments_in_plan_, begun_);
  log_is_whole_ = false;
}

// The segments that a checkpoint of model version `version` records.
std::vector<Segment> SegmentQueue::recorded_at(int64_t version) const {
  if (plan_.segments.empty()) return {};
  // A segment that no step has used is left out, since the user may still remove its files.
  const bool is_unused = plan_.job.data.follow && begun_ > 1 && current().first_version == version;
  return {segments_.begin(),
          segments_.begin() + static_cast<int64_t>(is_unused ? current_index() : begun_)};
}

void SegmentQueue::note_checkpoint(int64_t version) {
  safe_version_ = std::exchange(saved_version_, version);
}

// Describes a segment to the workers. Unset for the one that they open at start-up.
std::optional<wire::Segment> SegmentQueue::message_for(size_t number) const {
  if (number == 0 && !plan_.job.data.follow) return std::nullopt;
  const Segment& segment = segments_.at(number);
  wire::Segment message;
  message.set_number(static_cast<int64_t>(number));
  message.set_first_version(segment.first_version);
  message.set_first_epoch(segment.first_epoch);
  message.set_records(segment.records);
  message.set_fingerprint(segment.fingerprint);
  // Names the data cache's list of each record's value in the column `data.group`.
  message.set_groups(segment.groups);
  if (number < segments_in_plan_) return message;  // Workers have these files' names in the plan.
  for (const SegmentFile& file : segment.files) message.add_files(file.name);
  return message;
}

}  // namespace edl
