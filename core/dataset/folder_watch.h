#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "core/base/error.h"
#include "core/dataset/segment_data.h"
#include "core/import/file_stamp.h"

namespace edl {

/// The settling time: how many seconds a new file must stay unchanged before it is taken (handed to
/// training), in a job that trains on files as they arrive (`data.follow`).
double settle_seconds_of(const DataOptions& options);

/// Finds the files of `data.train` that are new and completely written, each once. Trouble with a
/// file or the folder gives a warning, and never an exception. All times are in seconds since 1970.
class FolderWatch {
 public:
  using Warn = std::function<void(const Diagnostic&)>;

  /// `recorded` lists the segments (groups of files) already handed to training, whose files count
  /// as taken. `options` must outlive the watch.
  FolderWatch(const DataOptions& options, std::span<const Segment> recorded, Warn warn);

  /// Lists the files, and warns of taken ones that have changed.
  void look(double now);

  /// Whether the calls of `look` span the settling time, so that `take` can give every file that
  /// was complete at the first call.
  [[nodiscard]] bool has_settled() const;

  /// Returns the next complete file that the last `look` found, in the order of the listing. `use`
  /// is called on the file first. If `use` throws, the file is skipped, and is tried again at
  /// growing intervals.
  std::optional<SegmentFile> take(const std::function<void(const SegmentFile&)>& use = {});

 private:
  struct NewFile {
    FileStamp stamp;   // The file's size and modification time.
    double since = 0;  // When the file was first seen with this stamp.
    double next_try = 0;
    std::string warning;  // The last warning about the file, kept so that it is not repeated.
  };

  void list();
  /// Warns if a taken file has changed.
  void check_taken(const std::string& path, const FileStamp& stamp, SegmentFile& taken);
  [[nodiscard]] std::optional<SegmentFile> file_if_complete(const std::string& name, NewFile& file);
  /// Whether the file is a taken one under a new name.
  [[nodiscard]] bool was_moved(const SegmentFile& file);
  void remember(const SegmentFile& file);
  /// Warns of `cause`, and sets the time of the file's next try.
  void pass_over(const std::string& name, NewFile& file, Diagnostic cause);
  void warn_once(std::string& last, const Diagnostic& warning) const;

  const DataOptions& options_;
  SegmentNames segment_names_;  // Converts between files' paths and their names in segments.
  Warn warn_;
  std::optional<double> first_look_;
  double now_ = 0;  // The time of the last `look`.
  std::string listing_warning_;

  // These containers name each file by its path below the folder of `data.train`.
  std::set<std::string> listed_;
  std::map<std::string, SegmentFile> taken_;
  std::map<std::string, std::string> names_by_checksum_;  // Only taken files.
  std::set<std::string> changed_;                         // Files changed after being taken.
  std::map<std::string, NewFile> new_files_;
  std::deque<std::string> settled_;  // The files in `new_files_` that `take` may try now.
};

}  // namespace edl
