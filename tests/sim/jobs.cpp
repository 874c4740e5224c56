#include "tests/sim/jobs.h"

#include <sstream>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/checkpoint/catalog.h"
#include "core/dataset/synthetic.h"
#include "core/job/planning.h"

namespace edl::sim {
namespace {

constexpr const char* normed_graph = R"(
data.image = [4, 4, 1]
layer = [
  { type = "flatten" },
  { type = "dense", units = 6 },
  { type = "layer_norm" },
  { type = "reshape", shape = [1, 2, 3] },
  { type = "batch_norm" },
  { type = "dropout", rate = 0.25 },
  { type = "flatten" },
  { type = "dense", units = "$outputs" },
]
)";

}  // namespace

Plan plan_of(const std::string& model, int64_t records, const std::vector<std::string>& settings) {
  std::string text = fmt::format(
      "name = 'job'\nmodel.def = '{}'\ndata.train = 'synthetic:{}'\ncluster.threads = 1\n", model,
      records);
  for (const std::string& setting : settings) text += setting + "\n";
  const CheckedJob checked = check_job(config::parse_toml(text, "job.toml"),
                                       {.usable_cores = 2,
                                        .model_source = model == "normed" ? normed_graph : "",
                                        .for_training = true});
  Plan plan = make_training_plan(
      checked, nullptr,
      {.warn = [](const Diagnostic&) {}, .progress = [](std::string_view, int64_t, int64_t) {}});
  plan.run_folder = "/run";
  return plan;
}

std::unique_ptr<Dataset> open_simulated(const Plan& plan, const PreparedData& data,
                                        const ReadOptions& read) {
  if (data.fingerprint.starts_with("synthetic:")) {
    return open_dataset(data, plan.features, plan.job.data, read);
  }
  return open_synthetic({.selection = {.total = data.records},
                         .synthetic_seed_salt = 2 + std::stoi(data.fingerprint)},
                        plan.features, plan.job.data, read);
}

std::string last_checkpoint(FileSystem& files) {
  std::vector<std::string> damage_warnings;
  return newest_intact_checkpoint(files, "/run/checkpoints", damage_warnings).value().folder;
}

std::vector<std::string> standing_events(FileSystem& files, const std::string& kind) {
  std::vector<std::pair<int64_t, std::string>> standing;
  std::istringstream lines(files.read_text("/run/metrics.jsonl"));
  for (std::string line; std::getline(lines, line);) {
    const bool is_rollback = line.starts_with(R"({"event":"rollback")");
    if (!is_rollback && !line.starts_with(R"({"event":")" + kind + '"')) continue;
    const int64_t version = nlohmann::json::parse(line)["version"];
    if (is_rollback) {
      std::erase_if(standing, [&](const auto& event) { return event.first > version; });
    } else {
      standing.emplace_back(version, line);
    }
  }
  std::vector<std::string> events;
  events.reserve(standing.size());
  for (auto& [version, line] : standing) events.push_back(std::move(line));
  return events;
}

std::vector<int64_t> versions_of(const std::vector<std::string>& events, const std::string& kind) {
  std::vector<int64_t> versions;
  for (const std::string& line : events) {
    if (!line.starts_with(R"({"event":")" + kind + '"')) continue;
    versions.push_back(nlohmann::json::parse(line)["version"]);
  }
  return versions;
}

}  // namespace edl::sim
