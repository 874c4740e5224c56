#pragma once

#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "core/base/file_system.h"
#include "transport/sockets.h"
#include "transport/wake_pipe.h"

namespace edl {

struct FileServiceOptions {
  wire::LinkKeys keys;  // The secret that secures TCP links between hosts.
  std::string address;
  PortRange ports;
  std::string writable_folder;              // A folder, or empty for none.
  std::vector<std::string> readable_paths;  // Files and folders, besides `writable_folder`.
};

/// Lets parameter servers on other hosts read and write a job's checkpoints, and nothing else. The
/// service has its own thread, so a slow disk does not hold up the process that launched the job.
class FileService {
 public:
  FileService(FileSystem& files, FileServiceOptions options);
  ~FileService();

  [[nodiscard]] const std::string& endpoint() const { return endpoint_; }

 private:
  /// A client makes one request at a time, so a repeated request can only need the last answer.
  struct Client {
    Message last_answer;
    std::map<std::string, std::unique_ptr<OutputFile>> open_files;
  };

  void serve();
  void answer(const Message& request);
  void perform(const Message& request, Client& client, Message& answer);
  void check_access(const std::string& path, bool writes) const;

  FileSystem& files_;
  FileServiceOptions options_;
  HeapAllocator heap_;
  Sockets sockets_;
  std::string endpoint_;
  std::map<NodeId, Client> clients_;

  WakePipe closing_;  // The destructor wakes it to end `thread_`.
  std::thread thread_;
};

/// The launching host's files, as parameter server `self` sees them through a FileService.
std::unique_ptr<FileSystem> make_streamed_file_system(NodeId self, const std::string& endpoint,
                                                      const wire::LinkKeys& keys);

/// The most that one request reads or writes.
inline constexpr int64_t file_block_bytes = 4 << 20;

}  // namespace edl
