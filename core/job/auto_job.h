// `model.def = "auto"`: reads the training data, and fills in the keys that a job leaves open. The
// result is an ordinary job, so nothing that a run records needs to be chosen again.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/checkpoint/manifest.h"
#include "core/config/node.h"
#include "core/store/prepare_context.h"

namespace edl {

/// Whether a job as written leaves its model to `auto`.
bool is_auto(const config::Node& table);

struct AutoJob {
  config::Node table;              // The job as written, and the choices.
  config::Node choices;            // The choices alone, in the job's sections.
  std::vector<std::string> notes;  // How columns are read where the data leaves doubt.
  std::shared_ptr<LastScan> scan;  // The pass over the training files, which the job may use again.
};

/// `warm_start` is what the checkpoint of `model.init_from` recorded, or null. Throws a UserError.
/// Under `data.follow`, it reads only `first_files`.
AutoJob choose_job(config::Node table, const Provenance* warm_start, PrepareContext context,
                   const std::vector<std::string>& first_files = {});

/// A line `key = value` for each choice.
std::vector<std::string> choice_lines(const config::Node& choices);

}  // namespace edl
