// Reads and writes S3 objects through Arrow's S3 file system.
#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>

#include <arrow/filesystem/s3fs.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/key_value_metadata.h>

#include "core/arrow/object_store.h"
#include "core/arrow_module/status.h"
#include "core/base/error.h"

namespace edl {
namespace {

namespace fs = arrow::fs;

/// The AWS SDK's retry delay doubles from 50 ms, so this many attempts outlast a 25-second outage.
constexpr int64_t default_attempts = 11;
constexpr double connect_timeout_seconds = 5;
constexpr double silence_timeout_seconds = 20;

std::string environment_variable(const char* name) {
  const char* value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

int64_t retries_of_request() {
  const int64_t stated =
      std::strtoll(environment_variable("AWS_MAX_ATTEMPTS").c_str(), nullptr, 10);
  return (stated > 0 ? stated : default_attempts) - 1;
}

/// The OpenSSL inside the prebuilt Arrow library looks for certificates where its build machine
/// kept them, so this function finds the host's own certificate file.
std::string trusted_certificates() {
  for (const char* name : {"AWS_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (std::string file = environment_variable(name); !file.empty()) return file;
  }
  std::error_code ignored;
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem"}) {
    if (std::filesystem::exists(file, ignored)) return file;
  }
  return "";
}

std::string bucket_of(const std::string& path) { return path.substr(0, path.find('/')); }

ObjectInfo object_info(const fs::FileInfo& info) {
  if (info.IsDirectory()) return {.path = info.path(), .is_folder = true};
  // Times are cut to seconds, as some servers give finer ones in a listing than for one object.
  const auto modified = std::chrono::floor<std::chrono::seconds>(info.mtime().time_since_epoch());
  return {.path = info.path(), .bytes = info.size(), .modified = modified.count()};
}

std::string etag_of(arrow::io::RandomAccessFile& file) {
  const auto metadata = value_of(file.ReadMetadata());
  return metadata ? metadata->Get("ETag").ValueOr("") : "";
}

class ObjectReader final : public InputFile {
 public:
  ObjectReader(fs::FileSystem& client, std::string path)
      : client_(client),
        path_(std::move(path)),
        file_(value_of(client.OpenInputFile(path_))),
        size_(value_of(file_->GetSize())) {}

  [[nodiscard]] int64_t size() const override { return size_; }

  void read(int64_t offset, std::span<std::byte> bytes) override {
    if (value_of(file_->ReadAt(offset, std::ssize(bytes), bytes.data())) != std::ssize(bytes)) {
      throw IoError("it ends too early");
    }
    // Arrow cannot make a read conditional on the object's ETag. So the read that reaches the end
    // checks that the object has not been replaced since it was opened.
    if (offset > 0 && offset + std::ssize(bytes) == size_ &&
        etag_of(*value_of(client_.OpenInputFile(path_))) != etag_of(*file_)) {
      throw IoError("it was replaced while it was read");
    }
  }

 private:
  fs::FileSystem& client_;
  std::string path_;
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  int64_t size_;
};

class ObjectWriter final : public OutputFile {
 public:
  explicit ObjectWriter(std::shared_ptr<arrow::io::OutputStream> stream)
      : stream_(std::make_unique<std::shared_ptr<arrow::io::OutputStream>>(std::move(stream))) {}

  // An open stream's destructor would finish the upload, and publish a truncated object. So a
  // stream that cannot be aborted, as during an outage, is leaked on purpose.
  ~ObjectWriter() override {
    if (!stream().Abort().ok()) std::ignore = stream_.release();
  }

  void write(std::span<const std::byte> bytes) override {
    check(stream().Write(bytes.data(), std::ssize(bytes)));
  }

  void sync() override { check(stream().Close()); }

 private:
  arrow::io::OutputStream& stream() { return **stream_; }

  std::unique_ptr<std::shared_ptr<arrow::io::OutputStream>> stream_;
};

class S3Store final : public ObjectStore {
 public:
  std::optional<ObjectInfo> find(const std::string& path) override {
    const fs::FileInfo info = value_of(client(path).GetFileInfo(path));
    if (info.type() != fs::FileType::NotFound) return object_info(info);
    return std::nullopt;
  }

  std::vector<ObjectInfo> list(const std::string& folder, bool recursive) override {
    fs::FileSelector selector;
    selector.base_dir = folder;
    selector.allow_not_found = true;
    selector.recursive = recursive;
    const fs::FileInfoVector found = value_of(client(folder).GetFileInfo(selector));
    std::vector<ObjectInfo> entries(found.size());
    std::ranges::transform(found, entries.begin(), object_info);
    return entries;
  }

  std::string etag(const std::string& path) override {
    return etag_of(*value_of(client(path).OpenInputFile(path)));
  }

  std::unique_ptr<InputFile> open(const std::string& path) override {
    return std::make_unique<ObjectReader>(client(path), path);
  }

  std::unique_ptr<OutputFile> create(const std::string& path) override {
    return std::make_unique<ObjectWriter>(value_of(client(path).OpenOutputStream(path)));
  }

  void remove(const std::string& path) override {
    const std::optional<ObjectInfo> found = find(path);
    if (!found) return;
    check(found->is_folder ? client(path).DeleteDir(path) : client(path).DeleteFile(path));
  }

  void close() override {
    clients_.clear();
    std::ignore = fs::EnsureS3Finalized();
  }

 private:
  /// Each bucket has a client of its own, since buckets lie in different regions.
  fs::FileSystem& client(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    const std::string bucket = bucket_of(path);
    if (const auto known = clients_.find(bucket); known != clients_.end()) return *known->second;
    if (!fs::IsS3Initialized()) {
      check(fs::Initialize({.tls_ca_file_path = trusted_certificates(), .tls_ca_dir_path = ""}));
      check(fs::EnsureS3Initialized());
    }
    // `FromUri` reads AWS_ENDPOINT_URL, and if that is unset asks AWS for the bucket's region.
    fs::S3Options options = value_of(fs::S3Options::FromUri("s3://" + bucket));
    options.retry_strategy = fs::S3RetryStrategy::GetAwsDefaultRetryStrategy(retries_of_request());
    options.connect_timeout = connect_timeout_seconds;
    options.request_timeout = silence_timeout_seconds;
    options.background_writes = false;  // Background writes would queue a whole file in memory.
    options.allow_delayed_open = true;  // A small object then takes one request.
    const std::shared_ptr<fs::FileSystem> made = value_of(fs::S3FileSystem::Make(options));
    return *(clients_[bucket] = made);
  }

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<fs::FileSystem>> clients_;
};

}  // namespace
}  // namespace edl

EDL_ARROW_ENTRY edl::ObjectStore* edl_object_store() {
  static edl::S3Store store;
  return &store;
}
