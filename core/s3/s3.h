// core/s3: reads and writes objects in S3 by URL. The first request loads edl_arrow.so, which holds
// Apache Arrow's S3 client. The endpoint and the credentials are found as AWS's own tools find
// them. Every failure is an IoError.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/arrow/object_store.h"
#include "core/base/error.h"
#include "core/base/file_system.h"

namespace edl {

inline constexpr std::string_view s3_scheme = "s3://";

inline bool is_s3(std::string_view path) { return path.starts_with(s3_scheme); }

/// The URL without `.`, `..`, repeated slashes and a final slash. It is not percent-decoded.
std::string normal_url(std::string_view url);

/// A failure that only the user can mend: the credentials are refused, or the bucket is missing.
class S3Refusal : public IoError {
 public:
  using IoError::IoError;
};

// Any thread may call these functions. A missing folder lists as empty. A created object appears
// only at `OutputFile::sync`. `remove_objects` removes an object, or a folder with its contents.
std::optional<ObjectInfo> find_object(const std::string& url);
std::vector<ObjectInfo> list_objects(const std::string& folder, bool recursive);
std::string object_etag(const std::string& url);
std::unique_ptr<InputFile> open_s3_object(const std::string& url);
std::unique_ptr<OutputFile> create_object(const std::string& url);
void remove_objects(const std::string& url);

/// Throws an S3Refusal if the server says that the URL's bucket does not exist.
void expect_bucket(const std::string& url);

/// Must be called before a process that may have used S3 returns from `main`.
void close_s3();

/// S3 as a FileSystem whose paths are URLs. A file appears, whole, at its `sync()`. Folders need
/// no making, and nothing can be appended to or renamed. Files that are read in order are read
/// ahead.
std::unique_ptr<FileSystem> make_s3_file_system();

/// Returns S3's file system if `path` is an S3 URL, and otherwise the local disk's.
std::unique_ptr<FileSystem> make_file_system_for(std::string_view path);

}  // namespace edl
