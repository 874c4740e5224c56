// A checkpoint's features (column types, vocabularies, scales) were fitted when it was trained. A
// job that uses the checkpoint may repeat the settings they were fitted with, but not change them.
#pragma once

#include "core/checkpoint/catalog.h"
#include "core/config/node.h"
#include "core/job/plan.h"

namespace edl {

/// Throws a UserError that names each job key that contradicts the checkpoint's features. `table`
/// is the job's TOML, already validated. Only a warm start (`model.init_from`) passes `warm`, its
/// features: the checkpoint's, plus the job's new columns, minus those that the job lacks.
void expect_keys_fit_checkpoint(const config::Node& table, const Checkpoint& checkpoint,
                                const Features* warm = nullptr);

}  // namespace edl
