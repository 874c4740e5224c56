// Sync training as one plain loop, without roles or messages. Every cluster must match its bits.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/base/file_system.h"
#include "core/job/plan.h"

namespace edl::sim {

struct ModelState {
  std::vector<float> dense;
  /// Per table: each id's weights, and then its optimizer state.
  std::vector<std::map<uint64_t, std::vector<float>>> tables;
  /// Per table: the counts of the ids that wait for a row.
  std::vector<std::map<uint64_t, int64_t>> waiting;
  /// Per table: the version that each row or waiting id was last used for.
  std::vector<std::map<uint64_t, int64_t>> last_used;
  std::vector<int64_t> expired;  // Per table.
};

ModelState train_serially(const Plan& plan);

/// A fresh evaluation of the validation data.
MetricValues evaluate_serially(const Plan& plan, const ModelState& state);

/// The records in all steps of the job.
int64_t records_in_job(const Plan& plan);

/// How the checkpoint differs from `state`, or "" if it has the same bits and no other rows.
std::string difference(const Plan& plan, const ModelState& state, FileSystem& files,
                       const std::string& checkpoint);

}  // namespace edl::sim
