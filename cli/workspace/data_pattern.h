#pragma once

#include <set>
#include <string>
#include <vector>

namespace edl {

struct DataOptions;

/// One path of a job's data: a file, a folder or a glob. It may match nothing.
class DataPattern {
 public:
  /// `pattern` is absolute. `options` say how the job reads it. No request is made to S3, so for an
  /// S3 URL `files` is empty, and `would_read` only matches the URL's text.
  DataPattern(const std::string& pattern, const DataOptions& options);

  /// The existing files that the job reads for this pattern, including the separate label file of
  /// an array file such as .npy, and the images whose paths are listed in a column of the data.
  [[nodiscard]] const std::vector<std::string>& files() const { return files_; }

  /// Whether the pattern would read an output written to `path`, which is absolute and has no
  /// symbolic links.
  [[nodiscard]] bool would_read(const std::string& path) const;

 private:
  /// A place where `would_read` starts to match a path: an existing folder, and the pattern's path
  /// components that are left to match below it.
  struct Start {
    std::string folder;
    std::vector<std::string> parts;

    auto operator<=>(const Start&) const = default;
  };

  void add_start(const std::string& folder, std::vector<std::string> parts);

  std::vector<std::string> files_;
  std::set<Start> starts_;
  bool reads_images_ = false;  // All its files are images, so an output among them is not read.
};

}  // namespace edl
