// Watches `data.train` for new files to train on. A file is taken (handed to training) once it is
// complete and has stayed unchanged for the settling time. A `FileStamp` is a file's size and
// modification time. A segment is a group of files that are trained on together.
#include "core/dataset/folder_watch.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/dataset/whole_file.h"
#include "core/import/sources.h"
#include "core/s3/listings.h"

namespace edl {
namespace {

constexpr double default_settle_seconds = 2;
/// Some programs write no final line break, so a file without one is still taken once it has stayed
/// unchanged for this many times the settling time.
constexpr double unended_line_factor = 30;
constexpr double least_retry_seconds = 5;

/// Runs `action`, and returns the UserError or IoError that it throws, if any.
std::optional<Diagnostic> trouble_in(const std::function<void()>& action) {
  try {
    action();
  } catch (const UserError& error) {
    return error.diagnostics().front();
  } catch (const IoError& error) {
    return Diagnostic{.code = "io_error", .message = error.what()};
  }
  return std::nullopt;
}

}  // namespace

double settle_seconds_of(const DataOptions& options) {
  return options.settle_seconds.value_or(default_settle_seconds);
}

// The files in `recorded`, the job's data so far, count as taken. `segment_names_` converts between
// a file's path and its name in a segment, which is its path below the folder of `data.train`.
FolderWatch::FolderWatch(const DataOptions& options, std::span<const Segment> recorded, Warn warn)
    : options_(options), segment_names_(options), warn_(std::move(warn)) {
  for (const Segment& segment : recorded) {
    for (const SegmentFile& file : segment.files) remember(file);
  }
}

void FolderWatch::look(double now) {
  now_ = now;
  first_look_ = first_look_.value_or(now);
  settled_.clear();
  if (std::optional<Diagnostic> trouble = trouble_in([this] { list(); })) {
    settled_.clear();
    trouble->message = "no new file is taken for now: " + trouble->message;
    warn_once(listing_warning_, *trouble);
  } else {
    listing_warning_.clear();
  }
}

// Whether the calls of `look` so far span the settling time.
bool FolderWatch::has_settled() const {
  return first_look_ && now_ >= *first_look_ + settle_seconds_of(options_);
}

// Queues in `settled_` the new files that `take` may try now.
void FolderWatch::list() {
  const S3ListingCache listings;  // Caches S3 listings until this function returns.
  const std::vector<Source> sources = find_sources(options_.train, "data.train", options_);
  listed_.clear();
  for (const Source& source : sources) {
    const std::string name = segment_names_.name_of(source.path);
    const std::optional<FileStamp> stamp = stamp_of(source.path);
    if (!stamp || !listed_.insert(name).second) continue;
    if (const auto taken = taken_.find(name); taken != taken_.end()) {
      check_taken(source.path, *stamp, taken->second);
      continue;
    }
    if (stamp->bytes == 0 || has_temporary_name(name)) continue;
    NewFile& file = new_files_[name];
    if (file.stamp != *stamp) {
      file = {.stamp = *stamp, .since = now_, .next_try = now_ + settle_seconds_of(options_)};
    }
    if (source.is_image || !source.label_path.empty()) {
      pass_over(name, file, {.message = "it is an image, or has its labels in another file"});
    } else if (now_ >= file.next_try) {
      settled_.push_back(name);
    }
  }
  std::erase_if(new_files_, [this](const auto& entry) { return !listed_.contains(entry.first); });
}

void FolderWatch::check_taken(const std::string& path, const FileStamp& stamp, SegmentFile& taken) {
  if (changed_.contains(taken.name)) return;
  bool is_same = true;  // An unreadable file counts as unchanged: it may just have been deleted.
  trouble_in([&] { is_same = is_unchanged(taken, path, stamp); });
  taken.stamp = stamp.modified_text;  // A `SegmentFile`'s stamp is only the modification time.
  if (is_same) return;
  changed_.insert(taken.name);
  warn_({.code = "invalid_data",
         .message = fmt::format("{} has changed since it was read, and is not read again",
                                backticked(taken.name)),
         .hint = "put new records in new files; `--resume` needs this one restored or removed"});
}

// Returns the next complete file. `use` is called on it first. If `use` throws, the file is skipped
// for now, and is tried again later.
std::optional<SegmentFile> FolderWatch::take(const std::function<void(const SegmentFile&)>& use) {
  while (!settled_.empty()) {
    const std::string name = std::move(settled_.front());
    settled_.pop_front();
    NewFile& seen = new_files_.at(name);
    std::optional<SegmentFile> file;
    bool is_moved = false;
    const std::optional<Diagnostic> trouble = trouble_in([&] {
      file = file_if_complete(name, seen);
      is_moved = file && was_moved(*file);
      if (file && !is_moved && use) use(*file);
    });
    std::optional<FileStamp> stamp;
    trouble_in([&] { stamp = stamp_of(segment_names_.path_of(name)); });
    if (stamp != seen.stamp) continue;  // The file was written or removed meanwhile.
    if (trouble) pass_over(name, seen, *trouble);
    if (trouble || !file) continue;
    new_files_.erase(name);
    remember(*file);
    if (!is_moved) return file;
  }
  return std::nullopt;
}

std::optional<SegmentFile> FolderWatch::file_if_complete(const std::string& name, NewFile& file) {
  const std::string path = segment_names_.path_of(name);
  const double patience = unended_line_factor * settle_seconds_of(options_);
  // `since` is when the file was first seen with its current stamp.
  const double patience_ends = std::min(file.since, file.stamp.modified) + patience;
  if (is_open_for_writing(path)) {
    if (now_ < patience_ends) return std::nullopt;
    warn_once(file.warning, {.code = "invalid_data",
                             .message = fmt::format("{} waits until its writer has closed it",
                                                    backticked(name))});
    return std::nullopt;
  }
  const FileContent content = read_whole_file(path);
  if (content.ends_in_mid_line && !is_s3(path)) {  // S3 shows only complete objects.
    warn_once(file.warning,
              {.code = "invalid_data",
               .message = fmt::format("the last line of {} has no line break, and may be cut off; "
                                      "the file is taken once it has not changed for {:g} s",
                                      backticked(name), patience),
               .hint = "end each file with a line break"});
    file.next_try = patience_ends;
    if (now_ < patience_ends) return std::nullopt;
  }
  return SegmentFile{.name = name,
                     .bytes = file.stamp.bytes,
                     .stamp = file.stamp.modified_text,
                     .checksum = content.checksum};
}

bool FolderWatch::was_moved(const SegmentFile& file) {
  const auto twin = names_by_checksum_.find(file.checksum);
  if (twin == names_by_checksum_.end()) return false;
  const bool is_copy = listed_.contains(twin->second) && !changed_.contains(twin->second) &&
                       stamp_of(segment_names_.path_of(twin->second));
  warn_({.code = "suspect_data",
         .message = fmt::format("{} has the same bytes as {}, {}", backticked(file.name),
                                backticked(twin->second),
                                is_copy ? "which is still there, so both are trained on"
                                        : "so it counts as moved and is not trained on again")});
  return !is_copy;
}

void FolderWatch::remember(const SegmentFile& file) {
  taken_[file.name] = file;
  names_by_checksum_[file.checksum] = file.name;
}

void FolderWatch::pass_over(const std::string& name, NewFile& file, Diagnostic cause) {
  file.next_try = now_ + std::max(least_retry_seconds, now_ - file.since);
  cause.message = fmt::format("passing over {}: {}", backticked(name), cause.message);
  warn_once(file.warning, cause);
}

void FolderWatch::warn_once(std::string& last, const Diagnostic& warning) const {
  if (std::exchange(last, warning.message) != warning.message) warn_(warning);
}

}  // namespace edl
