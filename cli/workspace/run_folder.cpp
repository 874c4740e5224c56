#include "cli/workspace/run_folder.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <filesystem>

#include <fcntl.h>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/shell/words.h"
#include "core/base/error.h"
#include "core/base/file_system.h"
#include "core/base/json_text.h"
#include "core/base/text.h"

namespace edl {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view lock_name = ".lock";

/// Unlike one by `flock`, such a lock can be asked about without taking it.
struct flock whole_file_lock() { return {.l_type = F_WRLCK, .l_whence = SEEK_SET}; }

UserError run_refusal(std::string code, const std::string& path, std::string_view complaint,
                      std::string hint) {
  return UserError({.code = std::move(code),
                    .message = fmt::format("{} {}", ticked(short_path(path)), complaint),
                    .hint = std::move(hint)});
}

UserError unwritable_run(const std::string& path, const std::error_code& cause) {
  return run_refusal("invalid_command", path, "cannot hold a run: " + cause.message(),
                     "name a folder that you can write to with `--run-dir`");
}

bool is_unused(const fs::path& path) {
  std::error_code error;
  if (!fs::exists(path, error)) return true;
  const fs::directory_iterator entries(path, error);
  if (error) throw unwritable_run(path, error);
  return std::ranges::all_of(entries, [](const fs::directory_entry& entry) {
    return entry.path().filename() == lock_name;
  });
}

/// A copy may have lost the hidden lock file.
bool holds_run(const fs::path& path) {
  return fs::exists(path / lock_name) ||
         (fs::exists(path / "job.toml") && fs::exists(path / "checkpoints"));
}

/// 0 when there is no run.
int64_t highest_run_number(const std::string& job_folder) {
  int64_t highest = 0;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(job_folder, error)) {
    const std::string name = entry.path().filename();
    int32_t number = 0;
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data(), end, number).ptr == end) {
      highest = std::max<int64_t>(highest, number);
    }
  }
  return highest;
}

std::string run_name(int64_t number) { return fmt::format("{:03}", number); }

/// Where links cannot be made, `latest_run` goes by the numbers instead.
void link_latest(const fs::path& job_folder, const fs::path& run) {
  const fs::path aside = run / "latest.partial";
  std::error_code error;
  // Another job may make a later run meanwhile, and have its link replaced by this one.
  for (int64_t linked = 0; !error && linked != highest_run_number(job_folder);) {
    linked = highest_run_number(job_folder);
    fs::create_directory_symlink(run_name(linked), aside, error);
    if (!error) fs::rename(aside, job_folder / "latest", error);
  }
  fs::remove(aside, error);
}

void make_run_folders(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw unwritable_run(path, error);
}

}  // namespace

RunFolder::RunFolder(const std::string& path)
    : path_(fs::canonical(path)),
      lock_(::open((fs::path(path_) / lock_name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (!lock_) throw unwritable_run(path_, {errno, std::generic_category()});
  struct flock whole = whole_file_lock();
  if (::fcntl(lock_.get(), F_OFD_SETLK, &whole) == 0) return;
  if (errno != EAGAIN && errno != EACCES) throw_errno("cannot lock", path_);
  throw run_refusal("run_in_use", path_, "is in use by another `edl train`",
                    fmt::format("wait for it, or end it with `edl stop {}`",
                                printable(shell_word(short_path(path_)))));
}

RunFolder RunFolder::create_numbered(const std::string& job_folder) {
  make_run_folders(job_folder);
  // Making a folder is atomic, so two jobs never get the same number.
  for (int64_t number = highest_run_number(job_folder) + 1;; ++number) {
    const fs::path path = fs::path(job_folder) / run_name(number);
    std::error_code error;
    if (fs::create_directory(path, error)) {
      RunFolder run(path);
      link_latest(job_folder, path);
      return run;
    }
    if (error && error != std::errc::file_exists) throw unwritable_run(path, error);
  }
}

RunFolder RunFolder::create(const std::string& path) {
  expect_unused(path);
  make_run_folders(path);
  RunFolder run(path);
  expect_unused(path);
  return run;
}

std::optional<RunFolder> RunFolder::reopen(const std::string& path) {
  if (is_unused(path)) return std::nullopt;
  if (!holds_run(path)) expect_unused(path);
  return RunFolder(path);
}

std::string folder_of_job(const std::string& name) { return fs::current_path() / "runs" / name; }

std::optional<std::string> latest_run(const std::string& job_folder) {
  std::error_code error;
  const fs::path linked = fs::canonical(fs::path(job_folder) / "latest", error);
  if (!error) return linked.string();
  const int64_t highest = highest_run_number(job_folder);
  if (highest == 0) return std::nullopt;
  return fs::absolute(job_folder) / run_name(highest);
}

std::optional<std::string> run_holding(const std::string& job) {
  std::error_code error;
  const fs::path file = fs::canonical(job, error);
  if (error || file.filename() != "job.toml" || !holds_run(file.parent_path())) return std::nullopt;
  return file.parent_path();
}

std::string existing_run(const std::string& path) {
  if (holds_run(path)) return fs::canonical(path);
  if (const std::optional<std::string> latest = latest_run(fs::absolute(path))) return *latest;
  throw run_refusal("invalid_command", path, "is not a run's folder",
                    "name one such as `runs/NAME/latest`");
}

std::string resume_command(const std::string& run) {
  const std::string folder = short_path(run);
  return printable(fmt::format("edl train {} --run-dir {} --resume",
                               shell_word(folder + "/job.toml"), shell_word(folder)));
}

Json recorded_outcome(const std::string& run) {
  const std::string path = run + "/run.json";
  const std::unique_ptr<FileSystem> files = make_disk_file_system();
  return parse_object(files->exists(path) ? files->read_text(path) : "");
}

bool is_in_use(const std::string& run) {
  const Descriptor lock(::open((fs::path(run) / lock_name).c_str(), O_RDONLY | O_CLOEXEC));
  struct flock whole = whole_file_lock();
  return lock && ::fcntl(lock.get(), F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

void expect_unused(const std::string& path) {
  if (is_unused(path)) return;
  if (holds_run(path)) {
    throw run_refusal("run_exists", path, "already holds a run, and a run is never overwritten",
                      "add `--resume` to continue it, or name another folder");
  }
  throw run_refusal("invalid_command", path, "holds files that are not a run's",
                    "`--run-dir` names the run's own folder, which must be new or empty");
}

}  // namespace edl
