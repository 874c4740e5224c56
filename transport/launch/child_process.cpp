#include "transport/launch/child_process.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "core/base/error.h"
#include "core/base/text.h"

namespace edl {
namespace {

/// The child's environment: `command.variables`, each `NAME=value`, and then the inherited ones.
/// The entries point into `command` and into this process's environment.
std::vector<char*> environment_for(CommandLine& command) {
  std::vector<char*> variables;
  for (std::string& variable : command.variables) {
    variables.push_back(variable.data());
    command.dropped_env_prefixes.push_back(variable.substr(0, variable.find('=') + 1));
  }
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const auto hides = [&](const std::string& prefix) {
      return std::string_view(*inherited).starts_with(prefix);
    };
    if (std::ranges::none_of(command.dropped_env_prefixes, hides)) variables.push_back(*inherited);
  }
  variables.push_back(nullptr);
  return variables;
}

/// An unnamed file in memory that holds `text`, positioned at its start.
Descriptor anonymous_file(std::string_view text) {
  Descriptor file(::memfd_create("edl-stream", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), text)) throw_errno("cannot create", "a file in memory");
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::string whole_text(const Descriptor& file) {
  std::string text;
  ::lseek(file.get(), 0, SEEK_SET);
  read_available(file.get(), text);
  return text;
}

}  // namespace

ChildProcess::ChildProcess(CommandLine command, const Streams& streams) {
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, streams.input, STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&files, streams.output, STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&files, streams.errors, STDERR_FILENO);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  std::vector<char*> arguments;
  arguments.reserve(command.argv.size() + 1);
  for (std::string& word : command.argv) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const int error = ::posix_spawnp(&pid_, command.program.c_str(), &files, &attributes,
                                   arguments.data(), environment_for(command).data());
  ::posix_spawn_file_actions_destroy(&files);
  ::posix_spawnattr_destroy(&attributes);
  errno = error;
  if (error != 0) throw_errno("cannot run", command.argv.at(0));
}

ChildProcess::~ChildProcess() {
  kill();
  wait();
}

void ChildProcess::kill() const {
  if (!status_) ::kill(-pid_, SIGKILL);
}

void ChildProcess::set_suspended(bool suspended) const {
  if (!status_) ::kill(-pid_, suspended ? SIGSTOP : SIGCONT);
}

std::optional<int> ChildProcess::status() {
  int status = 0;
  if (!status_ && ::waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
  return status_;
}

int ChildProcess::wait() {
  if (status_) return *status_;
  int status = 0;
  while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  return status_.emplace(status);
}

std::string describe_exit_status(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  const char* name = ::sigabbrev_np(WTERMSIG(status));
  return name != nullptr ? fmt::format("was killed by SIG{}", name)
                         : fmt::format("was killed by signal {}", WTERMSIG(status));
}

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot create", "a pipe");
  reader = Descriptor(ends[0]);
  writer = Descriptor(ends[1]);
}

// Appends what can be read. Returns true if a non-blocking descriptor may give more later.
bool read_available(int descriptor, std::string& text) {
  std::array<char, 16384> bytes{};
  while (true) {
    const ssize_t count = ::read(descriptor, bytes.data(), bytes.size());
    if (count > 0) {
      text.append(bytes.data(), count);
    } else if (count == 0 || errno != EINTR) {
      return count < 0 && errno == EAGAIN;
    }
  }
}

void set_nonblocking(int descriptor) {
  ::fcntl(descriptor, F_SETFL, ::fcntl(descriptor, F_GETFL) | O_NONBLOCK);
}

std::string last_line(std::string text) {
  text.erase(text.find_last_not_of("\r\n") + 1);
  return text.erase(0, text.rfind('\n') + 1);
}

CapturedCommand::CapturedCommand(const CommandLine& command, std::string_view input)
    : program_(command.program),
      output_(anonymous_file("")),
      errors_(anonymous_file("")),
      process_(command, {.input = anonymous_file(input).get(),
                         .output = output_.get(),
                         .errors = errors_.get()}) {}

CapturedCommand::Result CapturedCommand::result() {
  const int status = process_.wait();
  return {.status = status, .output = whole_text(output_), .errors = whole_text(errors_)};
}

std::string CapturedCommand::output() {
  Result ended = result();
  if (ended.status == 0) return std::move(ended.output);
  throw IoError(fmt::format("`{}` {}: {}", program_, describe_exit_status(ended.status),
                            printable(last_line(ended.errors))));
}

}  // namespace edl
