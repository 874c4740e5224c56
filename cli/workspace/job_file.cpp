// Loads the TOML job that a command line names, or makes one for data that is named in its place,
// and applies overrides such as `--set`.
#include "cli/workspace/job_file.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/config/settings.h"
#include "core/formats/pipes.h"
#include "core/s3/credentials.h"
#include "core/s3/s3.h"

namespace edl {
namespace {

namespace fs = std::filesystem;

std::string hint_for_missing_job(const fs::path& path) {
  std::vector<std::string> jobs;
  std::error_code error;
  for (const fs::directory_entry& entry :
       fs::directory_iterator(path.has_parent_path() ? path.parent_path() : ".", error)) {
    if (entry.path().extension() == ".toml") jobs.push_back(entry.path().filename());
  }
  std::ranges::sort(jobs);
  if (jobs.empty()) return "`edl init DATA --label COLUMN` writes a job for your data";
  return suggestion(path.filename().string(), jobs);
}

/// Reads at most one byte past the size limit, so that an endless stream is refused too.
std::string read_job_text(const std::string& path) {
  if (is_s3(path)) {
    throw command_error("a job file cannot be read from S3",
                        "download it first; its data and its mirror may stay there");
  }
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    throw command_error(backticked(path) + " is a folder, not a job file",
                        fmt::format("a run keeps its job in {}, and `--checkpoint` takes a run",
                                    backticked((fs::path(path) / "job.toml").string())));
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    const int cause = errno;
    throw UserError({.code = "invalid_job",
                     .message = fmt::format("cannot read the job file {}: {}", backticked(path),
                                            std::generic_category().message(cause)),
                     .hint = cause == ENOENT ? hint_for_missing_job(path) : ""});
  }
  std::string text(config::max_toml_bytes + 1, '\0');
  file.read(text.data(), std::ssize(text));
  text.resize(file.gcount());
  return text;
}

/// A job from a pipe has neither a folder nor a name of its own.
bool is_piped_job(const std::string& path) {
  return path == "/dev/stdin" || !fs::is_regular_file(path);
}

config::Node parse_job_file(const JobArguments& job) {
  const std::string text = read_job_text(job.path);
  if (holds_credentials(text)) refuse_credentials("a URL in " + backticked(job.path));
  try {
    return config::parse_toml(text, job.path, fs::path(job.location()).parent_path());
  } catch (const UserError& error) {
    if (!job.may_name_data || job.path.ends_with(".toml") || is_piped_job(job.path)) throw;
    Diagnostic cause = error.diagnostics().front();
    cause.hint = "if this is data and not a job, name the column to predict with `--label COLUMN`";
    throw UserError(cause);
  }
}

/// The file's or folder's name without its extensions. For a glob, the name of its folder.
std::string name_of_data(fs::path path) {
  while (path.filename().string().find_first_of("*?[") != std::string::npos) {
    path = path.parent_path();
  }
  const std::string name = path.filename();
  return name.substr(0, name.find('.', 1));
}

}  // namespace

std::vector<Argument> JobArguments::arguments(bool job_required) {
  return {{"JOB", &path, "The job file.", job_required},
          {"--set KEY=VALUE", &settings, "Override a key of the job. May be repeated."},
          {"--workers N", &workers, "Short for --set cluster.workers=N."},
          {"--servers N", &servers, "Short for --set cluster.servers=N."}};
}

// For a command whose `path` may be training data instead of a job file.
std::vector<Argument> JobArguments::job_or_data_arguments() {
  may_name_data = true;
  std::vector<Argument> all = arguments(/*job_required=*/true);
  all[0].help = "The job file, or the data to train on: a file, a folder, a quoted glob or `-`.";
  all.insert(all.begin() + 1,
             {"--label COLUMN", &label, "The column to predict, by name or by position from 0."});
  return all;
}

bool JobArguments::path_is_data() const {
  if (!may_name_data) return false;
  std::error_code ignored;
  if (!label.empty() || is_s3(path)) return !path.ends_with(".toml");
  return fs::is_directory(path, ignored) && !fs::exists(fs::path(path) / "job.toml", ignored);
}

config::Node JobArguments::load() const {
  config::Node table = path_is_data() ? config::Node{} : parse_job_file(*this);
  if (path_is_data()) section_of(table, "data").set("train", path_value(path, "DATA"));
  if (!label.empty()) section_of(table, "data").set("label", config::Node::of_string(label));
  apply_settings(table);
  const config::Node* name = table.find("name");
  const bool unnamed =
      name == nullptr || (name->kind == config::Node::Kind::string && name->text.empty());
  if (!unnamed || path == "-" || is_descriptor_path(path)) return table;
  if (path_is_data()) {
    table.set("name", config::Node::of_string(name_of_data(location())));
  } else if (!is_piped_job(path)) {
    table.set("name", config::Node::of_string(fs::path(path).stem()));
  }
  return table;
}

// The absolute path of the job file or the data. A piped job counts as `-` in the current folder.
std::string JobArguments::location() const {
  if (path_is_data()) {
    const fs::path data = fs::absolute(path).lexically_normal();
    return data.has_filename() ? data : data.parent_path();
  }
  if (is_piped_job(path)) return fs::current_path() / "-";
  return fs::canonical(fs::absolute(path).parent_path()) / fs::path(path).filename();
}

void JobArguments::apply_settings(config::Node& table) const {
  const std::string cwd = fs::current_path();
  for (const std::string& setting : settings) config::apply_setting(table, setting, "--set", cwd);
  if (workers) {
    config::apply_setting(table, fmt::format("cluster.workers={}", *workers), "--workers", cwd);
  }
  if (servers) {
    config::apply_setting(table, fmt::format("cluster.servers={}", *servers), "--servers", cwd);
  }
  for (const char* name : secret_aws_variables) {
    const std::string key = fmt::format("cluster.env.{}", name);
    if (config::find_dotted(table, key) != nullptr) refuse_credentials(backticked(key));
  }
}

// A path from the command line as a TOML value. Messages cite `option` as its origin.
config::Node path_value(const std::string& path, const std::string& option) {
  config::Node value = config::Node::of_string(path);
  value.folder = fs::current_path();  // A relative path starts from here.
  value.place = Place{.file = option};
  return value;
}

config::Node& section_of(config::Node& table, const std::string& name) {
  if (table.find(name) == nullptr) table.set(name, {});
  return *table.find(name);
}

}  // namespace edl
