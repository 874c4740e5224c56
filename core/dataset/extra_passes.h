// What `edl evaluate` scores after the data itself: the records of each value of a column, and
// samples with one column shuffled. These passes follow the data as further minibatches, so they
// are leased, repeated after a fault and collected in order like any others.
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

/// The data with the requested passes. Throws a UserError when it has no such columns.
PreparedData with_extra_passes(PreparedData data, const PassRequest& request,
                               const Features& features, const DataOptions& options,
                               const PrepareContext& context);

std::vector<ExtraPass> extra_passes_of(const PreparedData& data);

}  // namespace edl
