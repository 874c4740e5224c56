// Records that are computed once from a data set, such as a retrieval model's list of items. They
// are kept on disk as a `Store`, in a cache that all processes of a host share.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/dataset/dataset.h"
#include "core/store/store.h"

namespace edl {

/// A data set, with the features and options to read it with.
struct DataPass {
  const PreparedData& data;
  ReadOptions::Use use;  // Training, evaluation or prediction.
  const Features& features;
  const DataOptions& options;

  /// Visits all minibatches in the order of the records.
  void for_each_minibatch(const std::function<void(Minibatch&)>& visit) const;
};

/// Returns the cached store for this data, these features and `subject`, a text that says what is
/// computed. Calls `write` to fill the store if it is missing or damaged.
std::unique_ptr<Store> derived_store(const std::string& subject, const DataPass& pass,
                                     const std::function<void(StoreWriter&)>& write);

}  // namespace edl
