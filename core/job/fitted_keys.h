// A checkpoint's features (column types, vocabularies, scales) were fitted when it was trained. A
// job that uses the checkpoint may restate their settings, but may not ask for different ones.
#pragma once

#include "core/checkpoint/catalog.h"
#include "core/config/node.h"
#include "core/job/plan.h"

namespace edl {

/// Throws a UserError that names each job key that contradicts the checkpoint's features. `table`
/// is the job's TOML, already validated. `warm` is null when evaluating or predicting. For a warm
/// start (`model.init_from`), `warm` holds the checkpoint's features, with the job's new columns
/// added and its missing columns dropped.
void expect_keys_fit_checkpoint(const config::Node& table, const Checkpoint& checkpoint,
                                const Features* warm = nullptr);

}  // namespace edl
