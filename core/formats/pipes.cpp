// Data is read several times, but a pipe gives its bytes only once. So each pipe is copied into a
// temporary file, which stands for the pipe's path until the process ends.
#include "core/formats/pipes.h"

#include <filesystem>
#include <map>
#include <mutex>

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "core/base/descriptor.h"
#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/base/text.h"

namespace edl {
namespace {

constexpr size_t pipe_piece_bytes = 1 << 16;

struct PipeCopy {
  std::unique_ptr<ScratchFile> file;
  int64_t size = 0;
  std::string hash;
};

/// The copies are global, since a path such as `/dev/stdin` means one pipe to the whole process.
struct PipeCopies {
  std::mutex mutex;
  std::map<std::string, PipeCopy> by_path;
};

PipeCopies& pipe_copies() {
  static PipeCopies copies;
  return copies;
}

class PipeCopyFile final : public InputFile {
 public:
  explicit PipeCopyFile(const PipeCopy& copy) : copy_(copy) {}

  [[nodiscard]] int64_t size() const override { return copy_.size; }
  void read(int64_t offset, std::span<std::byte> bytes) override {
    copy_.file->read(offset, bytes);
  }

 private:
  const PipeCopy& copy_;
};

[[noreturn]] void refuse_pipe(const std::string& path, std::string_view problem, std::string hint) {
  const std::string name = path == "/dev/stdin" ? "standard input" : "the pipe " + backticked(path);
  throw UserError({.code = "invalid_data",
                   .message = fmt::format("{} {}", name, problem),
                   .hint = std::move(hint)});
}

PipeCopy read_pipe(const std::string& path, const std::string& folder) {
  const char* const hint = "pipe the data in, or name its file";
  // Standard input may be a socket or another user's pipe, which cannot be opened by its path.
  const Descriptor pipe(path == "/dev/stdin" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                             : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!pipe) {
    refuse_pipe(path, "cannot be opened: " + std::generic_category().message(errno), hint);
  }
  if (::isatty(pipe.get()) != 0) refuse_pipe(path, "is a terminal, and no data", hint);

  PipeCopy copy{.file = make_disk_file_system()->create_scratch(folder)};
  Hasher hasher;
  std::string piece(pipe_piece_bytes, '\0');
  for (ssize_t count = 0; (count = ::read(pipe.get(), piece.data(), piece.size())) != 0;) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw_errno("cannot read", path);
    const auto bytes = std::as_bytes(std::span(piece).first(count));
    copy.file->append(bytes);
    hasher.add(bytes);
    copy.size += count;
  }
  if (copy.size == 0) refuse_pipe(path, "is empty", hint);
  copy.hash = hasher.hex();
  return copy;
}

const PipeCopy* find_pipe_copy(const std::string& path) {
  PipeCopies& copies = pipe_copies();
  const std::scoped_lock lock(copies.mutex);
  const auto found = copies.by_path.find(path);
  return found == copies.by_path.end() ? nullptr : &found->second;
}

}  // namespace

bool is_descriptor_path(const std::string& path) {
  const std::string_view folder = std::string_view(path).substr(0, path.rfind('/'));
  return path == "/dev/stdin" || folder == "/dev/fd" || folder == "/proc/self/fd";
}

bool is_pipe(const std::string& path) {
  std::error_code ignored;
  return is_descriptor_path(path) || find_pipe_copy(path) != nullptr ||
         std::filesystem::is_fifo(path, ignored);
}

void copy_pipes(const std::vector<std::string>& paths, const std::string& folder) {
  for (const std::string& path : paths) {
    if (!is_pipe(path)) continue;
    PipeCopies& copies = pipe_copies();
    const std::scoped_lock lock(copies.mutex);
    if (!copies.by_path.contains(path)) copies.by_path.emplace(path, read_pipe(path, folder));
  }
}

std::unique_ptr<InputFile> open_pipe_copy(const std::string& path) {
  const PipeCopy* copy = find_pipe_copy(path);
  return copy == nullptr ? nullptr : std::make_unique<PipeCopyFile>(*copy);
}

std::string hash_of_pipe(const std::string& path) { return find_pipe_copy(path)->hash; }

void expect_pipe_copy(const std::string& path) {
  if (find_pipe_copy(path) != nullptr) return;
  refuse_pipe(path, "can be read only by the command that it leads to",
              "save the data to a file, which other hosts and processes can read too");
}

}  // namespace edl
