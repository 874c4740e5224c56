#include "core/s3/s3.h"

#include <algorithm>
#include <atomic>
#include <filesystem>

#include <fmt/core.h>

#include "core/arrow/arrow.h"
#include "core/base/text.h"

namespace edl {
namespace {

constexpr std::string_view bucket_letters = "abcdefghijklmnopqrstuvwxyz0123456789.-_";

std::atomic<ObjectStore*> loaded_store;

ObjectStore& object_store() {
  if (loaded_store == nullptr) {
    // The S3 client is Apache Arrow's, in a module that is loaded on first use.
    loaded_store = &arrow_interface<ObjectStore>(/*entry=*/"edl_object_store", /*need=*/"S3");
  }
  return *loaded_store;
}

std::string bucket_url(const std::string& url) {
  return url.substr(0, url.find('/', s3_scheme.size()));
}

/// `BUCKET/KEY`, as ObjectStore takes it.
std::string store_path(const std::string& url) {
  const std::string bucket = lowercase(bucket_url(url).substr(s3_scheme.size()));
  if (bucket.empty() || bucket.find_first_not_of(bucket_letters) != std::string::npos) {
    throw IoError("it names no bucket");
  }
  return normal_url(url).substr(s3_scheme.size());
}

/// Arrow's S3 client reports AWS's errors only as text, so `cause` is searched for their names.
[[noreturn]] void throw_s3_error(std::string_view action, const std::string& url,
                                 std::string_view cause) {
  const auto mentions = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(
        names, [&](std::string_view name) { return cause.find(name) != std::string_view::npos; });
  };
  const std::string subject = fmt::format("{} `{}`", action, printable(url));
  if (mentions({"ACCESS_DENIED", "INVALID_ACCESS_KEY_ID", "SIGNATURE_DOES_NOT_MATCH",
                "ExpiredToken", "InvalidToken"})) {
    throw S3Refusal(subject +
                    ": access is denied; check the credentials (`AWS_ACCESS_KEY_ID` and "
                    "`AWS_SECRET_ACCESS_KEY`, or `AWS_PROFILE`) and what they allow");
  }
  if (mentions({"NO_SUCH_BUCKET", "names no bucket"}) || cause.starts_with("Bucket '")) {
    throw S3Refusal(subject + ": there is no such bucket");
  }
  if (const size_t start = cause.find("curlCode"); start != std::string_view::npos) {
    throw IoError(
        fmt::format("{}: no answer from the server ({})", subject, printable(cause.substr(start))));
  }
  throw IoError(fmt::format("{}: {}", subject, printable(cause)));
}

/// Runs `request`, and says in its error what was done to which URL.
template <typename Request>
auto s3_request(std::string_view action, const std::string& url, const Request& request) {
  try {
    return request();
  } catch (const IoError& error) {
    throw_s3_error(action, url, error.what());
  }
}

class ObjectInput final : public InputFile {
 public:
  explicit ObjectInput(const std::string& url)
      : url_(url),
        file_(
            s3_request("cannot open", url, [&] { return object_store().open(store_path(url)); })) {}

  [[nodiscard]] int64_t size() const override { return file_->size(); }

  void read(int64_t offset, std::span<std::byte> bytes) override {
    s3_request("cannot read", url_, [&] { file_->read(offset, bytes); });
  }

 private:
  std::string url_;
  std::unique_ptr<InputFile> file_;
};

class ObjectOutput final : public OutputFile {
 public:
  explicit ObjectOutput(const std::string& url)
      : url_(url), file_(s3_request("cannot create", url, [&] {
          return object_store().create(store_path(url));
        })) {}

  void write(std::span<const std::byte> bytes) override {
    s3_request("cannot write", url_, [&] { file_->write(bytes); });
  }

  void sync() override {
    s3_request("cannot write", url_, [&] { file_->sync(); });
  }

 private:
  std::string url_;
  std::unique_ptr<OutputFile> file_;
};

}  // namespace

std::string normal_url(std::string_view url) {
  const std::string bucket = bucket_url(std::string(url));
  std::string key = std::filesystem::path(url.substr(bucket.size())).lexically_normal();
  while (key.ends_with('/')) key.pop_back();
  return bucket + key;
}

std::optional<ObjectInfo> find_object(const std::string& url) {
  std::optional<ObjectInfo> found =
      s3_request("cannot read", url, [&] { return object_store().find(store_path(url)); });
  if (found) found->path.insert(0, s3_scheme);
  return found;
}

std::vector<ObjectInfo> list_objects(const std::string& folder, bool recursive) {
  std::vector<ObjectInfo> entries = s3_request(
      "cannot list", folder, [&] { return object_store().list(store_path(folder), recursive); });
  const std::string normal_folder = normal_url(folder);
  for (ObjectInfo& entry : entries) {
    entry.path.insert(0, s3_scheme);
    if (entry.path != normal_url(entry.path) || entry.path == normal_folder) {
      throw S3Refusal(fmt::format("cannot list `{}`: a key in it has `//`, `/./` or `/../`",
                                  printable(folder)));
    }
  }
  return entries;
}

std::string object_etag(const std::string& url) {
  return s3_request("cannot read", url, [&] { return object_store().etag(store_path(url)); });
}

std::unique_ptr<InputFile> open_s3_object(const std::string& url) {
  return std::make_unique<ObjectInput>(url);
}

std::unique_ptr<OutputFile> create_object(const std::string& url) {
  return std::make_unique<ObjectOutput>(url);
}

void remove_objects(const std::string& url) {
  s3_request("cannot remove", url, [&] { object_store().remove(store_path(url)); });
}

void expect_bucket(const std::string& url) {
  try {
    if (find_object(bucket_url(url))) return;
  } catch (const S3Refusal&) {
    return;  // Credentials may give access to a key prefix, yet forbid looking up the bucket.
  }
  throw S3Refusal(fmt::format("there is no bucket `{}`", printable(bucket_url(url))));
}

void close_s3() {
  if (ObjectStore* store = loaded_store.exchange(nullptr)) store->close();
}

}  // namespace edl
