// What is made from data is no more readable than the data.
#include <filesystem>

#include <sys/stat.h>
#include <unistd.h>

#include "tests/e2e/sample_jobs.h"

namespace edl::test {
namespace {

/// A workspace that everyone may read, as they may its files, under the usual umask.
class OpenWorkspace : public SampleWorkspace {
 public:
  OpenWorkspace() {
    write("data/colours.csv", colour_table(40));
    for (const char* name : {".", "data"}) set_mode(name, 0755);
    for (const char* name : {"data/colours.csv", "colours.csv"}) set_mode(name, 0644);
  }
  ~OpenWorkspace() { ::umask(umask_); }
  OpenWorkspace(const OpenWorkspace&) = delete;
  OpenWorkspace& operator=(const OpenWorkspace&) = delete;

  void set_mode(const std::string& name, mode_t mode) const {
    REQUIRE(::chmod(path(name).c_str(), mode) == 0);
  }
  [[nodiscard]] mode_t mode_of(const std::string& name) const {
    return static_cast<mode_t>(std::filesystem::status(path(name)).permissions());
  }

  /// Whether other users can reach the workspace, which they cannot in a private TMPDIR.
  [[nodiscard]] bool is_reachable() const {
    for (std::filesystem::path up = path(); up.has_relative_path(); up = up.parent_path()) {
      if ((static_cast<mode_t>(std::filesystem::status(up).permissions()) & 011U) != 011U) {
        return false;
      }
    }
    return true;
  }

  /// Runs every command that writes, and checks the mode of what each wrote.
  void check_modes(mode_t expected) {
    const Json trained =
        result("train colours.toml --set data.train=data/colours.csv --trace trace.json");
    write("replaced.csv", "");
    result("predict colours.toml --data colours.csv --output replaced.csv");
    result("predict colours.toml --data colours.csv --output p.csv");
    result("export runs/colours --output m.onnx");
    result("report runs/colours --output page.html");
    result("init data/colours.csv --label colour --output new.toml");
    const std::string run = "runs/colours/001/";
    for (const std::string& name : std::vector<std::string>{
             "trace.json", "replaced.csv", "p.csv", "m.onnx", "page.html", "new.toml",
             run + "job.toml", run + "run.json", run + "metrics.jsonl", run + "logs/master.log",
             run + "checkpoints/version-" + trained.at("model_version").dump() +
                 "/manifest.json"}) {
      CAPTURE(name);
      CHECK(mode_of(name) == expected);
    }
    CHECK((mode_of(run) & 0666U) == expected);
    CHECK(mode_of("runs/colours") == 0755);
  }

 private:
  mode_t umask_ = ::umask(022);
};

TEST_CASE("what is made from private data is private") {
  OpenWorkspace w;
  SUBCASE("by its own mode") { w.set_mode("data/colours.csv", 0600); }
  SUBCASE("by its folder's") { w.set_mode("data", 0700); }
  SUBCASE("behind a link") {
    w.write("vault/real.csv", colour_table(40));
    w.set_mode("vault", 0700);
    std::filesystem::remove(w.path("data/colours.csv"));
    std::filesystem::create_symlink("../vault/real.csv", w.path("data/colours.csv"));
  }
  w.check_modes(0600);
}

TEST_CASE("what is made from data that others may read is open to just those") {
  OpenWorkspace w;
  if (!w.is_reachable()) {
    MESSAGE("skipped: the temporary folder is private");
    return;
  }
  SUBCASE("everyone") { w.check_modes(0644); }
  SUBCASE("the group") {
    w.set_mode("data/colours.csv", 0640);
    w.check_modes(0640);
  }
}

TEST_CASE("data of one group is not opened to another" * doctest::skip(::geteuid() != 0)) {
  OpenWorkspace w;
  w.set_mode("data/colours.csv", 0640);
  REQUIRE(::chown(w.path("data/colours.csv").c_str(), 0, ::getegid() + 1) == 0);
  w.check_modes(0600);
}

TEST_CASE("private records give private predictions, and private weights a private run") {
  OpenWorkspace w;
  w.result("train colours.toml --run-dir open");
  w.set_mode("data/colours.csv", 0600);
  w.result("predict --checkpoint open --data data --output p.csv");
  CHECK(w.mode_of("p.csv") == 0600);

  w.set_mode("open", 0700);
  w.result("train colours.toml --init-from open --run-dir tuned");
  CHECK(w.mode_of("tuned") == 0700);
}

}  // namespace
}  // namespace edl::test
