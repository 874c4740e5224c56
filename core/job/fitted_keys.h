// A checkpoint's features are fitted once. A job that uses them may repeat how they read a column,
// and is refused by name when it asks for anything else.
#pragma once

#include "core/checkpoint/catalog.h"
#include "core/config/node.h"
#include "core/job/plan.h"

namespace edl {

/// `table` is a job as written, whose keys have been checked. `warm` is null when scoring. For
/// `model.init_from` it has the checkpoint's features after columns were added and dropped.
void expect_keys_fit_checkpoint(const config::Node& table, const Checkpoint& checkpoint,
                                const Features* warm = nullptr);

}  // namespace edl
