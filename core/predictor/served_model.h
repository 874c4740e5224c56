// One version of a model in memory, without its optimizer's state.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/blob.h"
#include "core/checkpoint/catalog.h"
#include "core/predictor/served_plan.h"

namespace edl {

class FoundIds;
class ServedTable;

/// A model never changes, so any thread may read it. Versions share the rows that they have
/// in common, and a row is freed with the last version that has it.
struct ServedModel {
  std::shared_ptr<const ServedPlan> plan;
  std::string checkpoint;  // The folder that it was read from, which may be gone by now.
  int64_t version = 0;
  std::string weights_digest;

  Blob dense;                                              // [StateLayout::size] floats.
  std::vector<std::shared_ptr<const ServedTable>> tables;  // In the order of the plan's layout.

  /// The memory of the weights and their index.
  [[nodiscard]] int64_t bytes() const;
  /// Copies the ids' rows into `rows`, as a network takes them. An id with no row reads as zeros.
  /// `found`, if given, is reset and gets the ids that have a row.
  void read_rows(const TableIds& ids, std::vector<float>& rows, FoundIds* found = nullptr) const;
};

/// Throws a UserError if the checkpoint does not fit the plan, or if a file that holds weights does
/// not match its checksum.
ServedModel load_served_model(FileSystem& files, const Checkpoint& checkpoint,
                              std::shared_ptr<const ServedPlan> plan);

/// The same model as `load_served_model` gives, from the rows that changed after `older`. Nothing
/// if training did not get from `older` to the checkpoint.
std::optional<ServedModel> update_served_model(FileSystem& files, const Checkpoint& checkpoint,
                                               std::shared_ptr<const ServedPlan> plan,
                                               const ServedModel& older);

}  // namespace edl
