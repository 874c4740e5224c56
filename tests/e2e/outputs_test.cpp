// No output replaces an input or a run's file, or turns into data.
#include <filesystem>
#include <set>
#include <sstream>

#include "tests/e2e/sample_jobs.h"

namespace edl::test {
namespace {

struct OutputOption {
  std::string line;    // The command line, up to the output's path.
  std::string ending;  // A file extension that the command accepts.
};

const std::map<std::string, OutputOption>& output_options() {
  static const std::map<std::string, OutputOption> options = {
      {"train --run-dir", {"train job.conf --run-dir", ""}},
      {"train --trace", {"train job.conf --trace", ".json"}},
      {"predict --output", {"predict job.conf --data colours.csv --output", ".csv"}},
      {"export --output", {"export runs/job --output", ".safetensors"}},
      {"report --output", {"report runs/job --output", ".html"}},
      {"init --output", {"init data --label colour --output", ".toml"}}};
  return options;
}

/// Each option that takes a value, as `COMMAND --OPTION`. The help is made from the command table.
void collect_valued_options(Workspace& w, const std::string& command,
                            std::set<std::string>& found) {
  bool lists_commands = false;
  for (const std::string& line : lines_of(w.run(command + "--help").out)) {
    if (!line.starts_with("  ")) lists_commands = line == "Commands:";
    if (!line.starts_with("  ") || line[2] == ' ') continue;
    std::istringstream words(line.substr(0, line.find("  ", 2)));
    std::string name;
    std::string value;
    words >> name >> value;
    if (lists_commands) collect_valued_options(w, command + name + ' ', found);
    if (name.starts_with("--") && !value.empty()) found.insert(command + name);
  }
}

/// A trained job that has every kind of input. The job file does not end in `.toml`, so that its
/// name does not protect it.
struct GuardedWorkspace : SampleWorkspace {
  GuardedWorkspace() {
    for (const char* name : {"data/a.csv", "linked/b.csv", "held/a.csv", "test.csv"}) {
      write(name, colour_table(24));
    }
    std::filesystem::create_directory_symlink("../linked", path("data/more"));
    std::filesystem::copy(checkout_path("configs/models/linear.toml"), write("zoo/linear.toml", ""),
                          std::filesystem::copy_options::overwrite_existing);
    write("job.conf",
          R"(
model = {def = "mlp", params = "hidden=[4]", zoo = "zoo", init_from = "start.safetensors"}
train.epochs = 1
[data]
train = "data"
validation = "held/*.csv"
predict = "test.csv"
label = "colour"
key = "id"
)");
    result("train job.conf --set model.init_from= --run-dir other");
    result("export other --output start.safetensors");
    checkpoint = "checkpoints/version-" + result("train job.conf").at("model_version").dump();
    std::filesystem::copy(path("runs/job/001/" + checkpoint), path("copied"));
  }

  [[nodiscard]] std::map<std::string, std::string> contents() const {
    std::map<std::string, std::string> all;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(path())) {
      const std::string name = entry.path().lexically_relative(path());
      all[name] = entry.is_regular_file() ? read(name) : "";
    }
    return all;
  }

  void check_refused(const std::string& line) {
    const auto before = contents();
    const Finished finished = run(line);
    INFO("edl ", line, "\n", finished.err);
    CHECK(finished.status == 2);
    REQUIRE((contents() == before));
  }

  std::string checkpoint;
};

TEST_CASE("every option that takes a value is known to name an output, or known not to") {
  const std::set<std::string> others = {
      "--add-host",  "--by",        "--checkpoint",      "--columns",    "--data",
      "--drop-host", "--init-from", "--label",           "--layer",      "--model-version",
      "--params",    "--replay",    "--require",         "--servers",    "--set",
      "--workers",   "--zoo",       "--metrics-address", "--token-file", "--host",
      "--port",      "--threads"};
  Workspace w;
  std::set<std::string> found;
  collect_valued_options(w, "", found);
  CHECK(found.contains("checkpoint diff --model-version"));

  std::erase_if(found, [&](const std::string& option) {
    return others.contains(option.substr(option.rfind(' ') + 1));
  });
  CHECK(found.erase("kubernetes --run-dir") == 1);  // A folder in a pod, and not on this host.
  for (const auto& option : output_options()) CHECK(found.erase(option.first) == 1);
  for (const std::string& option : found) FAIL_CHECK("add ", option, " to a list in this file");
}

TEST_CASE("no output replaces an input or a run's file, by its name or through a link") {
  GuardedWorkspace w;
  std::vector<std::string> protected_files = {"data/a.csv",       "linked/b.csv", "held/a.csv",
                                              "test.csv",         "job.conf",     "zoo/linear.toml",
                                              "start.safetensors"};
  for (const auto& entry : std::filesystem::recursive_directory_iterator(w.path("runs/job/001"))) {
    if (entry.is_regular_file()) protected_files.push_back(entry.path());
  }
  for (const auto& entry : output_options()) {
    const OutputOption& option = entry.second;
    const std::string link = "link" + option.ending;
    const auto try_link = [&] {
      w.check_refused(option.line + ' ' + link);
      std::filesystem::remove(w.path(link));
    };
    for (const std::string& name : protected_files) {
      const std::filesystem::path file = std::filesystem::path(w.path()) / name;
      w.check_refused(option.line + ' ' + name);
      std::filesystem::create_symlink(file, w.path(link));
      try_link();
      // A new run does not search earlier ones for hard links, which its rename cannot harm.
      if (entry.first == "train --trace" && name.starts_with('/')) continue;
      std::filesystem::create_hard_link(file, w.path(link));
      try_link();
    }
    for (const std::string name : {"other/run.json", "copied/model.safetensors"}) {
      std::filesystem::create_symlink(name, w.path(link));
      try_link();
    }
    w.check_refused(option.line + " other/checkpoints/new" + option.ending);
  }
  for (const auto& entry : output_options()) {
    w.result(entry.second.line + " fresh" + entry.second.ending);
  }
}

TEST_CASE("an output is refused where it would be read as data, and allowed beside it") {
  GuardedWorkspace w;
  const std::string predict = "predict job.conf --output ";
  std::filesystem::create_directory_symlink("held", w.path("shortcut"));
  for (const std::string& line : std::vector<std::string>{
           predict + "data/p.csv", predict + "linked/p.csv", predict + "held/p.csv",
           predict + "shortcut/p.csv", predict + "zoo/p.csv --data '**/*.csv'",
           "export runs/job --output data/m.onnx", "train job.conf --trace data/t.json",
           "train job.conf --run-dir data/deep/run", "train job.conf --set data.train=.",
           "init 'data/*.*' --label colour --output data/job.toml"}) {
    CHECK(contains(w.mistake(line), "would be read as part of the data"));
  }

  w.result(predict + "held/p.jsonl");
  w.result(predict + "runs/job/001/p.csv");
  w.result("report runs/job --output data/page.html");
  w.result("init data --label colour --output data/job.toml");
}

TEST_CASE("a trace cannot take the place of a file that its run is about to write") {
  SampleWorkspace edl;
  std::filesystem::create_directory(edl.path("run"));

  CHECK(contains(edl.mistake("train job.toml --run-dir run --trace run/run.json"), "belongs to"));
  CHECK(contains(edl.mistake("train job.toml --run-dir new --trace new"), "the run's folder"));
  edl.result("train job.toml --run-dir run --trace run/trace.json");
}

TEST_CASE("the data and job of a released run are protected where they were copied with it") {
  for (const std::string name : {"train.csv", "job.toml"}) {
    Workspace w;
    using Options = std::filesystem::copy_options;
    std::filesystem::copy(checkout_path("tests/e2e/released/linear"), w.path(),
                          Options::recursive | Options::copy_symlinks);
    CHECK(contains(w.mistake("report runs/job --output " + name), "would replace"));
  }
}

TEST_CASE("images are protected, and a table beside them does not count as data") {
  Workspace w;
  using Options = std::filesystem::copy_options;
  std::filesystem::copy(checkout_path("tests/e2e/released/images"), w.path(),
                        Options::recursive | Options::copy_symlinks);
  const std::string kind = w.list("train").at(0);
  const std::string image = fmt::format("train/{}/{}", kind, w.list("train/" + kind).at(0));
  const std::string predict = "predict job.toml --data train --output ";

  CHECK(contains(w.mistake(predict + image), "would replace the data"));
  w.result(predict + "train/p.csv");
}

}  // namespace
}  // namespace edl::test
