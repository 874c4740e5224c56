// Uploads a live run's checkpoints to its mirror (a second copy of them, kept elsewhere) on a
// background thread, and retries a failed upload with exponential backoff.
#include "cli/workspace/mirror_uploads.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/terminal/formatting.h"
#include "core/base/json_text.h"
#include "core/checkpoint/format.h"

namespace edl {
namespace {

constexpr std::chrono::seconds first_upload_pause{1};
constexpr std::chrono::seconds longest_upload_pause{30};
constexpr int upload_attempts_at_the_end = 3;

}  // namespace

MirrorUploads::MirrorUploads(Uploader uploader, std::string mirror, Observer& display)
    : mirror_(std::move(mirror)),
      display_(display),
      uploader_(std::move(uploader)),
      thread_([this] { work(); }) {}

MirrorUploads::~MirrorUploads() { enter(Stage::abandoned); }

// Reports of progress and events pass through this class on their way to `display_`.
void MirrorUploads::progress(const Progress& progress) {
  show_notices();
  display_.progress(progress);
}

void MirrorUploads::event(const std::string& json) {
  display_.event(json);
  const Json fields = parse_object(json);
  if (fields.value("event", "") != "checkpoint") return;
  saved_versions_.insert(fields.value("version", int64_t{0}));
  const std::scoped_lock lock(mutex_);
  is_due_ = true;  // An upload is due.
  changed_.notify_all();
}

std::optional<Diagnostic> MirrorUploads::finish(bool newest_only) {
  const std::string shown = backticked_path(short_path(mirror_));
  display_.note("waiting for the mirror " + shown);
  enter(newest_only ? Stage::ending_with_newest : Stage::ending);
  for (bool has_ended = false; !has_ended; show_notices()) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return has_ended_ || !notices_.empty(); });
    has_ended = has_ended_;
  }
  if (const int64_t count = skipped(); count > 0 && !failure_) {
    display_.note("note: the mirror skipped " + counted(count, "older checkpoint"));
  }
  const std::optional<int64_t> missing_version = uploader_.newest_if_not_mirrored();
  if (!missing_version) return std::nullopt;
  // If no upload failed, the uploader passed over the checkpoint, as it does a damaged one.
  const Diagnostic cause = failure_.value_or(Diagnostic{.message = "it is damaged"});
  return Diagnostic{
      .code = "mirror_failed",
      .message = fmt::format("the checkpoint of version {} is not in the mirror {}: {}",
                             with_commas(*missing_version), shown, cause.message),
      .hint = cause.hint.empty() ? "the run keeps its checkpoints, and `--resume` uploads them"
                                 : cause.hint};
}

Json MirrorUploads::json() const {
  return {{"path", mirror_},
          {"model_version", or_null(uploader_.newest_mirrored())},
          {"uploaded_bytes", uploader_.uploaded_bytes()},
          {"skipped", skipped()}};
}

// The body of the upload thread.
void MirrorUploads::work() {
  std::chrono::seconds pause = first_upload_pause;
  int attempts_left = upload_attempts_at_the_end;
  std::unique_lock lock(mutex_);
  while (!gave_up_) {
    changed_.wait(lock, [&] { return is_due_ || stage_ != Stage::training; });
    const Stage stage_before = stage_;
    if (stage_before == Stage::abandoned) break;
    is_due_ = false;
    lock.unlock();
    const bool has_caught_up = try_to_catch_up();
    lock.lock();
    const bool is_ending = stage_before != Stage::training;
    if (is_ending && (has_caught_up || --attempts_left == 0)) break;
    if (has_caught_up || is_ending) pause = first_upload_pause;
    if (has_caught_up) continue;
    changed_.wait_for(lock, pause, [&] { return stage_ != stage_before; });
    pause = std::min(2 * pause, longest_upload_pause);
    is_due_ = true;
  }
  has_ended_ = true;
  changed_.notify_all();
}

// Returns false after a failure that is worth retrying. A UserError ends the uploads for good.
bool MirrorUploads::try_to_catch_up() {
  const auto fail = [&](const Diagnostic& cause, std::string hint) {
    if (!failure_ || gave_up_) {
      post({.is_warning = true,
            .text = {.code = "mirror_failed",
                     .message = "cannot upload to the mirror: " + cause.message,
                     .hint = std::move(hint)}});
    }
    failure_ = cause;
  };
  try {
    for (bool uploaded = true; uploaded && stage() != Stage::abandoned;) {
      if (stage() == Stage::ending_with_newest && !uploader_.newest_if_not_mirrored()) break;
      std::vector<std::string> damage_warnings;
      uploaded = uploader_.upload_next(damage_warnings);
      for (std::string& message : damage_warnings) {
        post({.is_warning = true, .text = {.message = std::move(message)}});
      }
      if (std::exchange(failure_, std::nullopt)) {
        post({.text = {.message =
                           fmt::format("the mirror works again, and has version {}",
                                       with_commas(uploader_.newest_mirrored().value_or(0)))}});
      }
    }
  } catch (const UserError& error) {
    gave_up_ = true;
    fail(error.diagnostics().front(), "this run uploads no more");
  } catch (const std::exception& error) {
    fail({.message = error.what()}, "it is tried again, and skips to the newest checkpoint");
    return false;
  }
  return true;
}

void MirrorUploads::enter(Stage stage) {
  const std::scoped_lock lock(mutex_);
  stage_ = stage;
  changed_.notify_all();
}

MirrorUploads::Stage MirrorUploads::stage() {
  const std::scoped_lock lock(mutex_);
  return stage_;
}

void MirrorUploads::post(Notice notice) {
  const std::scoped_lock lock(mutex_);
  notices_.push_back(std::move(notice));
  changed_.notify_all();
}

void MirrorUploads::show_notices() {
  std::unique_lock lock(mutex_);
  const std::vector<Notice> notices = std::exchange(notices_, {});
  lock.unlock();
  for (const Notice& notice : notices) {
    if (notice.is_warning) {
      display_.warning(notice.text);
    } else {
      display_.note(notice.text.message);
    }
  }
}

int64_t MirrorUploads::skipped() const {
  return std::ranges::count_if(saved_versions_, [&](int64_t version) {
    return !uploader_.uploaded_versions().contains(version);
  });
}

}  // namespace edl
