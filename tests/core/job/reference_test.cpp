#include <cstdlib>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "core/base/file_system.h"
#include "core/job/job.h"

namespace edl {
namespace {

std::string markdown_cell(const std::string& text) {
  std::string cell;
  for (const char letter : text) cell += letter == '|' ? "\\|" : std::string(1, letter);
  return cell;
}

std::string job_reference() {
  Job job;
  config::Keys keys;
  declare(keys, job);
  std::string text;
  for (const config::SectionDoc& section : keys.manual()) {
    text += section.name.empty() ? "\n## At the top\n" : fmt::format("\n## `[{}]`\n", section.name);
    if (!section.help.empty()) text += '\n' + section.help + '\n';
    text += "\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n";
    for (const config::KeyDoc& key : section.keys) {
      text += fmt::format("| `{}` | {} | {} | {} |\n", key.name, markdown_cell(key.type),
                          markdown_cell(key.default_text), markdown_cell(key.help));
    }
  }
  return text;
}

}  // namespace

TEST_CASE("docs/job.md lists the keys as they are declared") {
  const std::string path = "docs/job.md";
  const std::unique_ptr<FileSystem> files = make_disk_file_system();
  const std::string page = files->read_text(path);
  const std::string marker = "-->\n";
  const std::string current = page.substr(0, page.find(marker) + marker.size()) + job_reference();
  if (secure_getenv("EDL_UPDATE_DOCS") != nullptr) files->replace_text(path, current);

  const bool is_current = files->read_text(path) == current;
  CHECK_MESSAGE(is_current, "to update it, run: EDL_UPDATE_DOCS=1 build/tests/test_job");
}

}  // namespace edl
