// Writes a command's output to a temporary ("staged") file, so that the destination gets only a
// complete output. A regular file is then renamed into place. Output for stdout (an empty
// destination), a pipe, a device or S3 is "spooled": staged in another folder, and then copied.
#include "cli/workspace/staged_output.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/workspace/temporary_folder.h"
#include "core/base/descriptor.h"
#include "core/base/file_system.h"
#include "core/base/text.h"
#include "core/formats/paths.h"
#include "core/s3/s3.h"

namespace edl {
namespace {

namespace fs = std::filesystem;

constexpr int64_t copy_chunk_bytes = 1 << 20;

UserError unwritable_output(const std::string& path, int error_number) {
  return command_error(fmt::format("cannot write {}: {}", backticked(path),
                                   std::generic_category().message(error_number)),
                       "name a file in a folder that exists, and that you can write to");
}

/// Creates `path` with the group and mode of the file that it will replace, but open only to those
/// who may read the command's inputs (`readers`). On failure, returns false with errno set.
bool create_staged_file(const std::string& path, const std::string& destination,
                        const AllowedReaders& readers) {
  struct stat replaced{};
  const bool replaces = ::stat(destination.c_str(), &replaced) == 0;
  const bool has_default_mode = !replaces && readers.is_everyone();
  ::unlink(path.c_str());
  // The mode starts narrow, since anyone who opened the file under a wider one could keep reading.
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                               has_default_mode ? 0666 : 0600));
  if (!file) return false;
  if (has_default_mode) return true;
  mode_t mode = replaces ? replaced.st_mode & 0777U : 0666U & ~current_umask();
  if (replaces && ::fchown(file.get(), -1, replaced.st_gid) != 0) mode &= ~mode_t{S_IRWXG};
  ::fchmod(file.get(), mode & ~readers.bits_denied_on(path));
  return true;
}

}  // namespace

StagedOutput::StagedOutput(const std::string& destination, const OutputGuard& guard,
                           const std::string& spool_folder)
    : destination_(destination) {
  std::error_code error;
  const fs::file_status status = fs::status(destination, error);
  if (is_folder(destination) || (is_s3(destination) && destination.ends_with('/')))
    throw unwritable_output(destination, EISDIR);
  if (!destination.empty()) guard.check_file(destination);  // Refuses to overwrite an input.
  if (fs::exists(status) && ::access(destination.c_str(), W_OK) != 0) {
    throw unwritable_output(destination, errno);
  }
  if (is_s3(destination)) expect_bucket(destination);
  spooled_ = destination.empty() || is_s3(destination) || fs::is_other(status) ||
             destination.starts_with("/dev/fd/");
  if (spooled_) {
    staged_ = spool_folder + "/output.partial";
    removal_on_signal_.emplace(staged_);  // Deletes the file on SIGINT, SIGTERM or SIGHUP.
    return;
  }
  // Resolves a symbolic link, so that the rename replaces the link's target and not the link.
  destination_ = fs::weakly_canonical(fs::absolute(destination), error);
  if (error) throw unwritable_output(destination, error.value());
  staged_ = fmt::format("{}.{}.partial", destination_, ::getpid());
  removal_on_signal_.emplace(staged_);
  if (!create_staged_file(staged_, destination_, guard.readers())) {
    throw unwritable_output(destination, errno);
  }
}

StagedOutput::~StagedOutput() { ::unlink(staged_.c_str()); }

void write_whole_output(const std::string& destination, const OutputGuard& guard,
                        std::string_view text, Console& console) {
  const TemporaryFolder spool;
  const StagedOutput output(destination, guard, spool.path());
  const std::unique_ptr<OutputFile> file = make_disk_file_system()->create(output.path());
  file->write_text(text);
  file->sync();
  output.deliver(console);
}

void expect_writable(const std::string& destination, const OutputGuard& guard) {
  const TemporaryFolder spool;
  const StagedOutput trial(destination, guard, spool.path());
}

void StagedOutput::remove_destination() const {
  if (!spooled_ || is_s3(destination_)) make_file_system_for(destination_)->remove(destination_);
}

void StagedOutput::deliver(Console& console) const {
  const std::unique_ptr<FileSystem> files = make_disk_file_system();
  if (!spooled_) {
    files->rename(staged_, destination_);
    return;
  }
  const std::unique_ptr<InputFile> spool = files->open(staged_);
  std::unique_ptr<OutputFile> target;
  if (!destination_.empty()) {
    target = is_s3(destination_) ? create_object(destination_) : files->append(destination_);
  }
  std::string chunk;
  for (int64_t offset = 0; offset < spool->size(); offset += copy_chunk_bytes) {
    chunk.resize(std::min(copy_chunk_bytes, spool->size() - offset));
    spool->read(offset, std::as_writable_bytes(std::span(chunk)));
    if (target) {
      target->write_text(chunk);
    } else {
      console.print(chunk);
    }
  }
  if (is_s3(destination_)) target->sync();
}

}  // namespace edl
