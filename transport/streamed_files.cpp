// The file system of a parameter server on a remote host. Each call is a request to the supervisor
// process on the launching host, where the job was started and its files are.
#include <algorithm>
#include <chrono>
#include <mutex>

#include <fmt/core.h>

#include "core/base/text.h"
#include "transport/file_service.h"

namespace edl {
namespace {

using FileOperation = wire::FileRequest::Operation;

constexpr Seconds resend_interval{2};
constexpr Seconds file_timeout{120};

Message file_request(FileOperation operation, const std::string& path) {
  Message request;
  request.header.mutable_file_request()->set_operation(operation);
  request.header.mutable_file_request()->set_path(path);
  return request;
}

/// Sends one request at a time, and repeats it until it is answered. `keys` secure the connection.
class FileClient {
 public:
  FileClient(NodeId self, const std::string& endpoint, const wire::LinkKeys& keys)
      : self_(self), sockets_(self, heap_, {.keys = keys}) {
    sockets_.connect(supervisor_node, endpoint);
  }

  Message call(Message request) {
    const std::scoped_lock lock(mutex_);
    request.header.set_sender(static_cast<uint64_t>(self_));
    request.header.set_request(++last_request_id_);
    for (Seconds waited{}, next_send{}; waited < file_timeout;) {
      if (waited >= next_send) {
        sockets_.send(supervisor_node, request);
        next_send = waited + resend_interval;
      }
      const auto start = std::chrono::steady_clock::now();
      sockets_.wait({}, next_send - waited);
      // Each wait counts for at most `resend_interval`, so a suspended job does not time out.
      waited += std::min<Seconds>(std::chrono::steady_clock::now() - start, resend_interval);
      for (Message& answer : sockets_.receive()) {
        if (answer.header.request() != last_request_id_) continue;
        const std::string& error = answer.header.file_answer().error();
        if (!error.empty()) throw IoError(error);
        return std::move(answer);
      }
    }
    throw IoError(fmt::format("the launching host gave no answer about {} in {} s",
                              backticked(request.header.file_request().path()),
                              file_timeout.count()));
  }

  /// For an operation whose answer is a size, or 1 for yes and 0 for no.
  int64_t call_for_number(FileOperation operation, const std::string& path) {
    return call(file_request(operation, path)).header.file_answer().number();
  }

 private:
  NodeId self_;
  HeapAllocator heap_;
  std::mutex mutex_;
  Sockets sockets_;
  uint64_t last_request_id_ = 0;
};

class StreamedInput final : public InputFile {
 public:
  StreamedInput(FileClient& client, std::string path)
      : client_(client),
        path_(std::move(path)),
        size_(client.call_for_number(wire::FileRequest::SIZE, path_)) {}

  [[nodiscard]] int64_t size() const override { return size_; }

  void read(int64_t offset, std::span<std::byte> bytes) override {
    while (!bytes.empty()) {
      const int64_t count = std::min(std::ssize(bytes), file_block_bytes);
      Message request = file_request(wire::FileRequest::READ, path_);
      request.header.mutable_file_request()->set_offset(offset);
      request.header.mutable_file_request()->set_size(count);
      const Message answer = client_.call(std::move(request));
      if (answer.frames.size() != 1 || answer.payload_bytes() != count) {
        throw IoError("the launching host sent the wrong part of " + backticked(path_));
      }
      std::copy_n(answer.frames[0].data(), count, bytes.data());
      bytes = bytes.subspan(count);
      offset += count;
    }
  }

 private:
  FileClient& client_;
  std::string path_;
  int64_t size_;
};

/// Buffers small writes into blocks, and sends each when it is full. `sync` sends the remainder.
class StreamedOutput final : public OutputFile {
 public:
  StreamedOutput(FileClient& client, std::string path) : client_(client), path_(std::move(path)) {}

  void write(std::span<const std::byte> bytes) override {
    while (!bytes.empty()) {
      const int64_t count = std::min(std::ssize(bytes), file_block_bytes - std::ssize(block_));
      block_.insert(block_.end(), bytes.begin(), bytes.begin() + count);
      bytes = bytes.subspan(count);
      if (std::ssize(block_) == file_block_bytes) send_block();
    }
  }

  void sync() override {
    send_block();
    client_.call(file_request(wire::FileRequest::SYNC, path_));
  }

 private:
  void send_block() {
    Message request = file_request(wire::FileRequest::WRITE, path_);
    request.frames.push_back(HeapAllocator().copy_of(std::span(block_)));
    block_.clear();
    client_.call(std::move(request));
  }

  FileClient& client_;
  std::string path_;
  std::vector<std::byte> block_;
};

class StreamedFileSystem final : public FileSystem {
 public:
  StreamedFileSystem(NodeId self, const std::string& endpoint, const wire::LinkKeys& keys)
      : client_(self, endpoint, keys) {}

  std::unique_ptr<InputFile> open(const std::string& path) override {
    return std::make_unique<StreamedInput>(client_, path);
  }

  std::unique_ptr<OutputFile> create(const std::string& path) override {
    client_.call(file_request(wire::FileRequest::CREATE, path));
    return append(path);
  }

  std::unique_ptr<OutputFile> append(const std::string& path) override {
    return std::make_unique<StreamedOutput>(client_, path);
  }

  bool exists(const std::string& path) override {
    return client_.call_for_number(wire::FileRequest::EXISTS, path) != 0;
  }

  bool is_folder(const std::string& path) override {
    return client_.call_for_number(wire::FileRequest::IS_FOLDER, path) != 0;
  }

  std::vector<std::string> list(const std::string& folder) override {
    const Message answer = client_.call(file_request(wire::FileRequest::LIST, folder));
    return {answer.header.file_answer().names().begin(), answer.header.file_answer().names().end()};
  }

  void make_folders(const std::string& path) override {
    client_.call(file_request(wire::FileRequest::MAKE_FOLDERS, path));
  }

  void rename(const std::string& from, const std::string& to) override {
    Message request = file_request(wire::FileRequest::RENAME, from);
    request.header.mutable_file_request()->set_new_path(to);
    client_.call(std::move(request));
  }

  void remove(const std::string& path) override {
    client_.call(file_request(wire::FileRequest::REMOVE, path));
  }

  bool link(const std::string& from, const std::string& to) override {
    Message request = file_request(wire::FileRequest::LINK, from);
    request.header.mutable_file_request()->set_new_path(to);
    return client_.call(std::move(request)).header.file_answer().number() != 0;
  }

  /// The launching host computes the checksum, so that the file does not cross the network.
  std::string checksum(const std::string& path) override {
    return client_.call(file_request(wire::FileRequest::CHECKSUM, path))
        .header.file_answer()
        .checksum();
  }

 private:
  FileClient client_;
};

}  // namespace

std::unique_ptr<FileSystem> make_streamed_file_system(NodeId self, const std::string& endpoint,
                                                      const wire::LinkKeys& keys) {
  return std::make_unique<StreamedFileSystem>(self, endpoint, keys);
}

}  // namespace edl
