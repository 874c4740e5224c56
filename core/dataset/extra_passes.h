// The passes that `edl evaluate` makes after its main one: over the records with each value of a
// column, for metrics by slice, and over a sample with one column shuffled, for permutation
// importance. The passes are appended as further minibatches, so they are handed to workers,
// repeated after a fault and collected in order like any other minibatch.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/dataset/dataset.h"
#include "core/dataset/notes.pb.h"
#include "core/store/prepare_context.h"

namespace edl {

using notes::ExtraPass;

struct PassRequest {
  std::string by;           // The column to slice by, if any.
  bool importance = false;  // Whether to measure each column's permutation importance.
  int64_t records = 0;      // How many of the data's first records are evaluated.
  int64_t minibatch_size = 0;
};

/// `data` with the requested passes appended. Throws a UserError if it lacks the columns for them.
PreparedData with_extra_passes(PreparedData data, const PassRequest& request,
                               const Features& features, const DataOptions& options,
                               const PrepareContext& context);

std::vector<ExtraPass> extra_passes_of(const PreparedData& data);

}  // namespace edl
