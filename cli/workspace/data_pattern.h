#pragma once

#include <set>
#include <string>
#include <vector>

namespace edl {

struct DataOptions;

/// One path of a job's data: a file, a folder or a glob. It may match nothing.
class DataPattern {
 public:
  /// `pattern` is absolute. `options` say how the job reads it. S3 is not asked, so a URL has no
  /// `files`, and `would_read` judges it by its text.
  DataPattern(const std::string& pattern, const DataOptions& options);

  /// The files that the pattern reads now, including the label files beside arrays and the images
  /// that tables name.
  [[nodiscard]] const std::vector<std::string>& files() const { return files_; }

  /// Whether the pattern would read an output written to `path`, an absolute path without links.
  [[nodiscard]] bool would_read(const std::string& path) const;

 private:
  /// A folder that exists, and the pattern's parts that are left to match below it.
  struct Start {
    std::string folder;
    std::vector<std::string> parts;

    auto operator<=>(const Start&) const = default;
  };

  void add_start(const std::string& folder, std::vector<std::string> parts);

  std::vector<std::string> files_;
  std::set<Start> starts_;
  bool reads_images_ = false;
};

}  // namespace edl
