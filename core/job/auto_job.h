// `model.def = "auto"`: reads the training data, and chooses the settings that a job leaves unset.
// The result is an ordinary job, so a training run that saves it never has to choose again.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/checkpoint/manifest.h"
#include "core/config/node.h"
#include "core/store/prepare_context.h"

namespace edl {

/// Whether the job's TOML omits `model.def`, or sets it to "auto".
bool has_auto_model(const config::Node& table);

struct AutoJob {
  config::Node table;              // The job's TOML as written, with the chosen settings added.
  config::Node choices;            // Only the chosen settings, in the same TOML sections.
  std::vector<std::string> notes;  // Tells the user how ambiguous columns are read.
  std::shared_ptr<LastScan> scan;  // The pass over the training files, reused to fit features.
};

/// `table` is the job's TOML. `warm_start` is the job and features that the `model.init_from`
/// checkpoint records, or null. For a job that keeps training on new files as they appear
/// (`data.follow`), only `first_files` are read. Throws a UserError.
AutoJob choose_job(config::Node table, const Provenance* warm_start, PrepareContext context,
                   const std::vector<std::string>& first_files = {});

/// A line `key = value` for each choice.
std::vector<std::string> choice_lines(const config::Node& choices);

}  // namespace edl
