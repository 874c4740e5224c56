#include "tests/e2e/harness.h"

#include <array>
#include <chrono>
#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/file_system.h"

namespace edl::test {
namespace {

constexpr std::chrono::minutes longest_wait{10};

std::string text_so_far(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

/// Resets every signal to its default, since tests started in the background ignore some.
pid_t spawn_shell(std::string script) {
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t all;
  ::sigfillset(&all);
  ::posix_spawnattr_setsigdefault(&attributes, &all);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

  std::string shell = "/bin/sh";
  std::string flags = "-fc";
  const std::array<char*, 4> words = {shell.data(), flags.data(), script.data(), nullptr};
  pid_t pid = 0;
  const int error = ::posix_spawn(&pid, shell.c_str(), nullptr, &attributes, words.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  REQUIRE(error == 0);
  return pid;
}

}  // namespace

Json Finished::json() const {
  INFO("stdout: ", out, "stderr: ", err);
  REQUIRE(Json::accept(out));
  return Json::parse(out);
}

Running::~Running() {
  if (has_ended()) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

void Running::signal(int number) const {
  REQUIRE_FALSE(status_.has_value());
  REQUIRE(::kill(pid_, number) == 0);
}

bool Running::has_ended() {
  int raw = 0;
  if (!status_ && ::waitpid(pid_, &raw, WNOHANG) == pid_) {
    status_ = WIFSIGNALED(raw) ? 128 + WTERMSIG(raw) : WEXITSTATUS(raw);
  }
  return status_.has_value();
}

std::string Running::out() const { return text_so_far(streams_ + ".out"); }

std::string Running::err() const { return text_so_far(streams_ + ".err"); }

void Running::run_until(const std::function<bool()>& condition) {
  wait_until([&] { return has_ended() || condition(); });
  REQUIRE_MESSAGE(!has_ended(), "the command ended early: ", err());
}

Finished Running::wait() {
  wait_until([this] { return has_ended(); });
  return {.status = status_.value_or(-1), .out = text_so_far(streams_ + ".out"), .err = err()};
}

Running Workspace::start(const std::string& line) { return start_program(program_path(), line); }

Running Workspace::start_program(const std::string& program, const std::string& line) {
  const std::string streams = private_.path(std::to_string(++started_));
  std::string script =
      fmt::format("cd '{0}'; exec </dev/null >'{1}.out' 2>'{1}.err'; export EDL_CACHE_DIR='{2}'; ",
                  path(), streams, private_.path("cache"));
  for (const auto& [name, value] : variables_) {
    script += fmt::format("export {}='{}'; ", name, value);
  }
  return {spawn_shell(script + "exec '" + program + "' " + line), streams};
}

Finished Workspace::run(const std::string& line) { return start(line).wait(); }

Json Workspace::result(const std::string& line) {
  const Finished finished = run(line + " --json");
  INFO("edl ", line, "\n", finished.err);
  REQUIRE(finished.status == 0);
  return finished.json();
}

std::string Workspace::mistake(const std::string& line) {
  const Finished finished = run(line);
  INFO("edl ", line, "\n", finished.err);
  REQUIRE(finished.status == 2);
  CHECK(finished.out.empty());
  return finished.err;
}

std::vector<Json> Workspace::events(const std::string& run, std::string_view kind) const {
  const std::string text = text_so_far(path(run + "/metrics.jsonl"));
  std::vector<Json> found;
  for (const std::string& line : lines_of(text.substr(0, text.rfind('\n') + 1))) {
    Json event = Json::parse(line);
    if (kind.empty() || event.at("event") == std::string(kind)) found.push_back(std::move(event));
  }
  return found;
}

bool Workspace::exists(std::string_view name) const {
  return make_disk_file_system()->exists(path(name));
}

std::vector<std::string> Workspace::list(std::string_view folder) const {
  return make_disk_file_system()->list(path(folder));
}

void wait_until(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + longest_wait;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) FAIL("what the test waits for never came");
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

std::string program_path() { return EDL_PROGRAM; }

std::string checkout_path(std::string_view name) { return fmt::format(EDL_CHECKOUT "/{}", name); }

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  std::istringstream stream{std::string(text)};
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

}  // namespace edl::test
