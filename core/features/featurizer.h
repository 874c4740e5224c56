#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/random.h"
#include "core/features/features.h"
#include "core/schema/minibatch.h"
#include "core/store/record.h"

namespace edl {

/// Applies fitted features to stored records. It works a column at a time, and allocates nothing
/// once its minibatch has grown.
class Featurizer {
 public:
  /// `augment` names the random changes to images (`flip`, `crop`). It is empty unless training.
  Featurizer(const Features& features, const std::vector<std::string>& augment);
  ~Featurizer();

  /// Each cursor must point at its record's first input, and is moved past the last. `key` decides
  /// the random changes to images.
  void load_inputs(std::span<RecordCursor> records, RandomKey key, Minibatch& minibatch);
  /// Reads the weight and the labels, which follow the inputs.
  void load_labels(std::span<RecordCursor> records, Minibatch& minibatch) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace edl
