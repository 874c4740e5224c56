// Chooses how long to train when the job file does not say. A Plan is the job with its data and
// model prepared.
#pragma once

#include <cstdint>

#include "core/config/node.h"
#include "core/job/plan.h"

namespace edl {

constexpr int64_t max_epochs = 1'000'000;

/// Whether `table`, the job file as parsed, sets `epochs`, `steps_per_epoch` or `max_steps`.
bool states_training_length(const config::Node& table);

/// Chooses `train.epochs` from the size of the data. With validation data, it also chooses the
/// evaluation interval and the early-stopping patience. It keeps what the job file `table` sets.
void choose_length(const config::Node& table, Plan& plan);

/// Raises `train.epochs` enough that the job does not end before `train.max_steps`.
void raise_epochs_to_max_steps(Plan& plan);

}  // namespace edl
