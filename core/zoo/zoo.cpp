// Finds models by name, among the built-in ones and in the user's zoo. A zoo is a graph (a TOML
// file of a model's layers), a plug-in (a shared library), or a folder of such files.
#include "core/zoo/zoo.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/file_system.h"
#include "core/base/text.h"
#include "core/graph/params.h"
#include "core/zoo/built_in.h"

namespace edl {
namespace {

constexpr std::string_view graph_suffix = ".toml";
constexpr std::string_view plugin_suffix = ".so";

[[noreturn]] void throw_invalid_zoo(std::string message, std::string hint) {
  throw UserError({"invalid_model", std::move(message), std::move(hint), {}, "model.zoo"});
}

/// `may_be_gone` allows a missing or empty zoo, for a model whose graph comes from a checkpoint.
std::vector<std::string> files_of_zoo(const std::string& path, bool may_be_gone) {
  const auto usable = [](const std::string& name) {
    return name.ends_with(graph_suffix) || name.ends_with(plugin_suffix);
  };
  const char* const hint = "a zoo is a graph (`.toml`), a plug-in (`.so`) or a folder of them";
  const std::unique_ptr<FileSystem> disk = make_disk_file_system();
  if (!disk->exists(path)) {
    if (may_be_gone) return {};
    throw_invalid_zoo(fmt::format("the zoo `{}` does not exist", printable(path)), hint);
  }
  std::vector<std::string> files;
  if (disk->is_folder(path)) {
    for (const std::string& name : disk->list(path)) {
      if (usable(name) && !name.starts_with('.')) files.push_back(fmt::format("{}/{}", path, name));
    }
  } else if (usable(path)) {
    files.push_back(path);
  }
  if (files.empty() && !may_be_gone) {
    throw_invalid_zoo(fmt::format("the zoo `{}` has no graph and no plug-in", printable(path)),
                      hint);
  }
  return files;
}

std::string model_name_of(const std::string& file) {
  const size_t start = file.rfind('/') + 1;
  return file.substr(start, file.size() - start - graph_suffix.size());
}

/// Returns nothing for a job file, since job files often share a folder with their models.
std::optional<ModelTemplate> read_graph(const std::string& file) {
  std::string text;
  try {
    const std::unique_ptr<InputFile> input = make_disk_file_system()->open(file);
    text.resize(std::min(input->size(), config::max_toml_bytes + 1));
    input->read(0, std::as_writable_bytes(std::span(text)));
  } catch (const IoError& error) {
    throw_invalid_zoo(error.what(), "");
  }
  const config::Node document = config::parse_toml(text, file);
  if (document.find("model") != nullptr && document.find("layer") == nullptr) return std::nullopt;
  return template_of_toml(model_name_of(file), text, file);
}

/// Model aliases are names in ElasticDL's form, `folder.file.function`. The folder may be left out
/// if the file has the same name.
std::string without_repeated_folder(const std::string& name) {
  const std::string folder = name.substr(0, name.find('.') + 1);
  return name.starts_with(folder + folder) ? name.substr(folder.size()) : name;
}

bool answers_to(const ModelTemplate& model_template, const std::string& name) {
  return model_template.name == name ||
         std::ranges::any_of(model_template.aliases, [&](const std::string& alias) {
           return without_repeated_folder(alias) == without_repeated_folder(name);
         });
}

}  // namespace

Zoo::Zoo(const std::string& path, bool may_be_gone) {
  if (path.empty()) return;
  try {
    for (const std::string& file : files_of_zoo(path, may_be_gone)) {
      if (file.ends_with(plugin_suffix)) {
        load_plugin(file, extensions_);
      } else {
        graph_files_.push_back(file);
      }
    }
  } catch (const IoError& error) {
    throw_invalid_zoo(error.what(), "");
  }
}

ModelTemplate Zoo::find(const std::string& name) const {
  for (const std::string& file : graph_files_) {
    if (model_name_of(file) != name) continue;
    if (std::optional<ModelTemplate> model_template = read_graph(file)) return *model_template;
  }
  std::vector<std::string> names;
  for (const std::string& file : graph_files_) {
    if (model_name_of(file) != name) names.push_back(model_name_of(file));
  }
  for (const ModelTemplate& model_template : plugin_and_built_in_models()) {
    if (answers_to(model_template, name)) return model_template;
    names.push_back(model_template.name);
  }
  std::string hint = suggestion(name, names);
  if (graph_files_.empty() && extensions_.models.empty())
    hint += " (your own models need `model.zoo`)";
  throw_invalid_model("unknown model " + backticked(name), hint);
}

std::vector<ModelTemplate> Zoo::all() const {
  std::vector<ModelTemplate> templates;
  for (const std::string& file : graph_files_) {
    if (std::optional<ModelTemplate> model_template = read_graph(file))
      templates.push_back(std::move(*model_template));
  }
  std::ranges::move(plugin_and_built_in_models(), std::back_inserter(templates));
  return templates;
}

std::vector<ModelTemplate> Zoo::plugin_and_built_in_models() const {
  std::vector<ModelTemplate> templates;
  std::ranges::transform(extensions_.models, std::back_inserter(templates), template_of);
  std::ranges::move(built_in_models(), std::back_inserter(templates));
  return templates;
}

}  // namespace edl
