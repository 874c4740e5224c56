// Which folders are runs, and which of them are a job's.
#include <filesystem>

#include "tests/e2e/sample_jobs.h"

namespace edl::test {
namespace {

/// In the folder `project`, a/job.toml and b/job.toml have the same text but different data.
struct TwinJobs : Workspace {
  TwinJobs() {
    for (const auto& [folder, records] : {std::pair("a", 40), {"b", 48}}) {
      write(fmt::format("project/{}/job.toml", folder), colour_job);
      write(fmt::format("project/{}/colours.csv", folder), colour_table(records));
    }
  }

  Finished run_in(const std::string& folder, const std::string& line) {
    return start_program("/usr/bin/env", fmt::format("-C {} '{}' {}", folder, program_path(), line))
        .wait();
  }

  /// The number of the run that the command used.
  std::string number_used(const std::string& line, const std::string& folder = "project") {
    const Finished finished = run_in(folder, line + " --json");
    INFO(line, "\n", finished.err);
    REQUIRE(finished.status == 0);
    const Json json = finished.json();
    const std::string used = json.at(json.contains("run_dir") ? "run_dir" : "checkpoint");
    const std::string runs = folder + "/runs/job/";
    REQUIRE(contains(used, runs));
    return used.substr(used.find(runs) + runs.size(), 3);
  }

  void forget_origin(const std::string& number) const {
    REQUIRE(std::filesystem::remove(path("project/runs/job/" + number + "/origin.json")));
  }
};

TEST_CASE("job files of one name in one folder keep their own runs, as does one that is moved") {
  TwinJobs w;
  const std::string job = "name = 'job'\n" + w.read("project/a/job.toml");
  w.write("project/a/first.toml", job);
  w.write("project/a/second.toml", job);
  w.write("project/a/other.csv", colour_table(48));
  const std::string other_data = " --set data.train=a/other.csv";
  CHECK(w.number_used("train a/first.toml") == "001");
  CHECK(w.number_used("train a/second.toml --resume" + other_data) == "002");
  CHECK(w.number_used("evaluate a/first.toml") == "001");

  std::filesystem::rename(w.path("project/a/second.toml"), w.path("project/b/second.toml"));
  CHECK(w.number_used("train b/second.toml --resume" + other_data) == "002");
}

TEST_CASE("jobs of one name in two folders neither use nor resume each other's runs") {
  TwinJobs w;
  bool recorded = true;
  SUBCASE("runs that record their origin") {}
  SUBCASE("runs of a release that recorded none") { recorded = false; }

  CHECK(w.number_used("train a/job.toml") == "001");
  if (!recorded) w.forget_origin("001");
  CHECK(contains(w.run_in("project", "evaluate b/job.toml").err, "the job has no run"));
  CHECK(w.number_used("train b/job.toml --resume") == "002");
  if (!recorded) w.forget_origin("002");
  CHECK(w.number_used("evaluate a/job.toml") == "001");
  CHECK(w.number_used("train a/job.toml --resume") == "001");
  CHECK(w.number_used("evaluate --checkpoint runs/job/latest") == "002");

  using Options = std::filesystem::copy_options;
  std::filesystem::copy(w.path("project"), w.path("copy"),
                        Options::recursive | Options::copy_symlinks);
  CHECK(w.number_used("evaluate a/job.toml", "copy") == "001");
  CHECK(w.number_used("evaluate b/job.toml", "copy") == "002");

  w.write("project/a/job.toml", std::string(colour_job) + "[checkpoint]\nkeep = 5\n");
  w.write("project/a/other.csv", colour_table(20));
  CHECK(w.number_used("evaluate a/job.toml --set data.train=a/other.csv --data a/other.csv") ==
        "001");
}

TEST_CASE("a renamed job folder keeps its runs, and no job inherits those of a removed one") {
  TwinJobs w;
  w.number_used("train a/job.toml");
  const std::string origin = w.read("project/runs/job/001/origin.json");
  std::filesystem::rename(w.path("project/a"), w.path("project/renamed"));
  if (Json::parse(origin).at("job_folder_id").get<std::string>().empty()) {
    MESSAGE("the renaming is skipped: this file system keeps no time of birth");
  } else {
    CHECK(w.number_used("evaluate renamed/job.toml") == "001");
  }

  std::filesystem::remove_all(w.path("project/renamed"));
  CHECK(contains(w.run_in("project", "evaluate b/job.toml").err, "the job has no run"));
}

TEST_CASE("a run's own job.toml resumes that run, and not a later one") {
  SampleWorkspace edl;
  const Json first = edl.result("train job.toml");
  edl.result("train job.toml");

  CHECK(edl.result("train runs/job/001/job.toml --resume").at("run_dir") == first.at("run_dir"));
}

TEST_CASE("a folder that only looks like a run is not one, and stays as it is") {
  SampleWorkspace edl;
  edl.write("mine/job.toml", linear_job);
  SUBCASE("a stray lock") { edl.write("mine/.lock", ""); }
  SUBCASE("a folder `checkpoints`") { edl.write("mine/checkpoints/epoch-1.pt", ""); }
  const std::vector<std::string> before = edl.list("mine");

  CHECK(contains(edl.mistake("train job.toml --run-dir mine --resume"), "not a run's"));
  CHECK(contains(edl.mistake("status mine"), "not a run's"));
  CHECK(edl.list("mine") == before);
  CHECK(edl.read("mine/job.toml") == linear_job);
}

TEST_CASE("a user's numbered folder and file `latest` among the runs are left alone") {
  SampleWorkspace edl;
  edl.write("runs/job/2024/notes.txt", "mine");
  edl.write("runs/job/latest", "mine");
  CHECK(contains(edl.mistake("report runs/job --output page.html"), "not a run's"));

  const Json trained = edl.result("train job.toml --resume");

  CHECK(edl.result("status runs/job").at("run_dir") == trained.at("run_dir"));
  CHECK(edl.list("runs/job/2024").size() == 1);
  CHECK(edl.read("runs/job/latest") == "mine");
}

}  // namespace
}  // namespace edl::test
