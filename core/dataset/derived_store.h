// A store of records that is computed from a data set once, and that the cache keeps for all
// processes of a host.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/dataset/dataset.h"
#include "core/store/store.h"

namespace edl {

/// One data set, as it is read.
struct DataPass {
  const PreparedData& data;
  ReadOptions::Use use;
  const Features& features;
  const DataOptions& options;

  /// Visits all minibatches in the order of the records.
  void for_each_minibatch(const std::function<void(Minibatch&)>& visit) const;
};

/// Calls `write` unless the cache has a whole store of the same `subject`, data and features.
std::unique_ptr<Store> derived_store(const std::string& subject, const DataPass& pass,
                                     const std::function<void(StoreWriter&)>& write);

}  // namespace edl
