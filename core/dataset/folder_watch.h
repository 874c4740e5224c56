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

/// The settling time: how many seconds a file of `data.follow` must stay unchanged before it is
/// taken.
double settle_seconds_of(const DataOptions& options);

/// Finds the files of `data.train` that are new and whole, each once. Trouble with a file or the
/// folder gives a warning, and never an exception. All times are in seconds since 1970.
class FolderWatch {
 public:
  using Warn = std::function<void(const Diagnostic&)>;

  /// The files of `recorded` count as taken. `options` must outlive the watch.
  FolderWatch(const DataOptions& options, std::span<const Segment> recorded, Warn warn);

  /// Lists the files, and warns of taken ones that have changed.
  void look(double now);

  /// Whether the looks so far span the settling time, so that `take` can give what the first saw.
  [[nodiscard]] bool has_settled() const;

  /// The next whole file of the last look, in the order of the listing. `use` is called on it
  /// first. If that throws, the file is passed over, and is tried again at growing intervals.
  std::optional<SegmentFile> take(const std::function<void(const SegmentFile&)>& use = {});

 private:
  struct NewFile {
    FileStamp stamp;
    double since = 0;  // When it was first seen with this stamp.
    double next_try = 0;
    std::string warning;  // The last one given, which is not repeated.
  };

  void list();
  void check_taken(const std::string& path, const FileStamp& stamp, SegmentFile& taken);
  [[nodiscard]] std::optional<SegmentFile> whole_file(const std::string& name, NewFile& file);
  /// Whether the file is a taken one under a new name.
  [[nodiscard]] bool was_moved(const SegmentFile& file);
  void remember(const SegmentFile& file);
  void pass_over(const std::string& name, NewFile& file, Diagnostic cause);
  void warn_once(std::string& last, const Diagnostic& warning) const;

  const DataOptions& options_;
  SegmentNames names_;
  Warn warn_;
  std::optional<double> first_look_;
  double now_ = 0;  // Of the last look.
  std::string listing_warning_;

  // The containers hold `SegmentFile::name`s.
  std::set<std::string> listed_;
  std::map<std::string, SegmentFile> taken_;
  std::map<std::string, std::string> names_by_checksum_;  // Of the taken files.
  std::set<std::string> changed_;                         // Since they were taken.
  std::map<std::string, NewFile> new_files_;
  std::deque<std::string> settled_;  // Those of `new_files_` that `take` may try now.
};

}  // namespace edl
