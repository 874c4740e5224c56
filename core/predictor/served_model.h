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

/// A ServedModel never changes, so any thread may read it. Versions of a model share the embedding
/// rows that they have in common, and a row is freed with the last version that has it.
struct ServedModel {
  std::shared_ptr<const ServedPlan> plan;  // The job's options, fitted features and model graph.
  std::string checkpoint;  // The folder that the model was read from, which may be gone by now.
  int64_t version = 0;     // The number of steps that it was trained for.
  std::string weights_digest;

  Blob dense;  // All weights outside the embedding tables, as one array of floats.
  /// The embedding tables, in the order in which `plan` lists them.
  std::vector<std::shared_ptr<const ServedTable>> tables;

  /// The memory that the weights and the embedding tables' id indexes take.
  [[nodiscard]] int64_t bytes() const;
  /// Copies the ids' embedding rows into `rows`, as the forward pass reads them. An id with no row
  /// reads as zeros. `found`, if given, is reset and gets the ids that have a row.
  void read_rows(const TableIds& ids, std::vector<float>& rows, FoundIds* found = nullptr) const;
};

/// Throws a UserError if the checkpoint does not fit the plan, or if a file that holds weights does
/// not match its checksum.
ServedModel load_served_model(FileSystem& files, const Checkpoint& checkpoint,
                              std::shared_ptr<const ServedPlan> plan);

/// Gives the same model as `load_served_model`, but takes from the checkpoint only the embedding
/// rows that changed after `older`. Returns nothing if the checkpoint does not descend from
/// `older`, as after a rollback.
std::optional<ServedModel> update_served_model(FileSystem& files, const Checkpoint& checkpoint,
                                               std::shared_ptr<const ServedPlan> plan,
                                               const ServedModel& older);

}  // namespace edl
