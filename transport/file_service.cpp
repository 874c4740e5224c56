// Lets parameter servers on other hosts read and write checkpoints on the host that began the job.
#include "transport/file_service.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "core/base/text.h"

namespace edl {
namespace {

bool lies_within(const std::string& path, const std::string& root) {
  const bool climbs = (path + "/").find("/../") != std::string::npos;
  return !root.empty() && !climbs && (path == root || path.starts_with(root + "/"));
}

bool changes_files(wire::FileRequest::Operation operation) {
  using Request = wire::FileRequest;
  constexpr std::array read_only = {Request::SIZE,      Request::READ, Request::EXISTS,
                                    Request::IS_FOLDER, Request::LIST, Request::CHECKSUM};
  return std::ranges::find(read_only, operation) == read_only.end();
}

}  // namespace

FileService::FileService(FileSystem& files, FileServiceOptions options)
    : files_(files),
      options_(std::move(options)),
      sockets_(supervisor_node, heap_, {.keys = options_.keys}),
      endpoint_(sockets_.listen(options_.address, options_.ports)),
      thread_([this] { serve(); }) {}

FileService::~FileService() {
  closing_.wake();
  thread_.join();
}

void FileService::serve() {
  const int closing = closing_.read_fd();  // A pipe, which the destructor makes readable.
  while (!sockets_.wait({&closing, 1}, Seconds(60))[0]) {
    for (const Message& request : sockets_.receive()) {
      if (request.header.has_file_request()) answer(request);
    }
  }
}

void FileService::answer(const Message& request) {
  // Evicts the client with the lowest id. Ids rise as processes start, so it ended long ago.
  if (std::ssize(clients_) > max_workers) clients_.erase(clients_.begin());
  Client& client = clients_[request.sender()];
  const uint64_t serial = request.header.request();
  // A client numbers its requests. A repeat is not performed again, and gets the same answer.
  if (serial < client.last_answer.header.request()) return;
  if (serial > client.last_answer.header.request()) {
    Message& answer = client.last_answer = {};
    answer.header.set_request(serial);
    try {
      perform(request, client, answer);
    } catch (const IoError& error) {
      answer.header.mutable_file_answer()->set_error(error.what());
      client.open_files.erase(request.header.file_request().path());
    }
  }
  sockets_.send(request.sender(), client.last_answer);
}

void FileService::check_access(const std::string& path, bool writes) const {
  const auto holds = [&](const std::string& root) { return lies_within(path, root); };
  if (holds(options_.writable_folder) ||
      (!writes && std::ranges::any_of(options_.readable_paths, holds)))
    return;
  throw IoError(fmt::format("{} is not among the run's checkpoints", backticked(path)));
}

void FileService::perform(const Message& request, Client& client, Message& answer) {
  const wire::FileRequest& asked = request.header.file_request();
  const std::string& path = asked.path();
  wire::FileAnswer& result = *answer.header.mutable_file_answer();
  check_access(path, changes_files(asked.operation()));
  const auto output = [&]() -> OutputFile& {
    std::unique_ptr<OutputFile>& file = client.open_files[path];
    if (!file) file = files_.append(path);
    return *file;
  };
  switch (asked.operation()) {
    case wire::FileRequest::SIZE:
      result.set_number(files_.open(path)->size());
      break;
    case wire::FileRequest::READ:
      answer.frames.push_back(
          heap_.allocate(std::clamp<int64_t>(asked.size(), 0, file_block_bytes)));
      files_.open(path)->read(asked.offset(), answer.frames[0].as<std::byte>());
      break;
    case wire::FileRequest::CREATE:
      client.open_files[path] = files_.create(path);
      break;
    case wire::FileRequest::WRITE:
      for (const Blob& frame : request.frames) output().write(frame.as<std::byte>());
      break;
    case wire::FileRequest::SYNC:
      output().sync();
      client.open_files.erase(path);
      break;
    case wire::FileRequest::EXISTS:
      result.set_number(files_.exists(path) ? 1 : 0);
      break;
    case wire::FileRequest::IS_FOLDER:
      result.set_number(files_.is_folder(path) ? 1 : 0);
      break;
    case wire::FileRequest::LIST:
      for (std::string& name : files_.list(path)) result.add_names(std::move(name));
      break;
    case wire::FileRequest::MAKE_FOLDERS:
      files_.make_folders(path);
      break;
    case wire::FileRequest::RENAME:
      check_access(asked.new_path(), /*writes=*/true);
      files_.rename(path, asked.new_path());
      break;
    case wire::FileRequest::REMOVE:
      files_.remove(path);
      break;
    case wire::FileRequest::LINK:
      check_access(asked.new_path(), /*writes=*/true);
      result.set_number(files_.link(path, asked.new_path()) ? 1 : 0);
      break;
    case wire::FileRequest::CHECKSUM:
      result.set_checksum(files_.checksum(path));
      break;
    default:
      throw IoError("an unknown request for a file");
  }
}

}  // namespace edl
