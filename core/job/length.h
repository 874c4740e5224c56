// How long a job trains when it does not say.
#pragma once

#include <cstdint>

#include "core/config/node.h"
#include "core/job/plan.h"

namespace edl {

constexpr int64_t max_epochs = 1'000'000;

/// Whether the job's table has `epochs`, `steps_per_epoch` or `max_steps`.
bool states_length(const config::Node& table);

/// Fills in `train.epochs`, and with validation data when to evaluate and to stop, from the size of
/// the plan's data. `table` is the job as written, whose own keys stay.
void choose_length(const config::Node& table, Plan& plan);

/// Raises `train.epochs` so far that it does not end the job before `train.max_steps`.
void reach_max_steps(Plan& plan);

}  // namespace edl
